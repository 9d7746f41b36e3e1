"""Phones, lexicons, n-grams and the graphs compiled from them."""
