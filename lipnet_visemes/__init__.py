"""Lip-reading video in; phoneme-to-viseme maps, recognisers and a report out."""

__version__ = "0.4.0"
