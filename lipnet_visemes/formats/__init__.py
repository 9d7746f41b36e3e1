"""Bytes to arrays and back: HTK, Kaldi, ARPA, tables and media."""
