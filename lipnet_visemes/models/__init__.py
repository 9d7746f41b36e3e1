"""One file for each model, with its settings and its training."""
