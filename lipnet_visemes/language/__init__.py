"""Phones, lexicons, bigrams and the graphs compiled from them."""
