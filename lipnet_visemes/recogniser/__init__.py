"""A trained system from file to words: what a run saves and `transcribe` loads."""
