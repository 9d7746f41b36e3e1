"""The cache and the run folder."""
