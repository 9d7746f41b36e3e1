"""Import from HTK, and export to HTK, Kaldi and k2."""
