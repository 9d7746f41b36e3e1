# aam where there are landmarks, pca for bare mouths, and stored for features.
kind: auto
