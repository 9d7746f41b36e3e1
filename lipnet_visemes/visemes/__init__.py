"""Phoneme-to-viseme maps, their clustering and their homophenes."""
