"""Alignment of hypotheses with references, counts and confusions."""
