"""From training data and test data to tables of results."""
