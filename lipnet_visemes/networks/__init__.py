"""The built-in networks. They are built and called just as a user's is."""
