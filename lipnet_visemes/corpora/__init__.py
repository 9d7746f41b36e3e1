"""One reader for each corpus, and the splits."""
