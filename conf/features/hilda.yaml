# Lan, Harvey and Theobald's Table 1: an LDA of five frames of the combined AAM, or of whatever else the corpus has.
kind: auto
with_landmarks: combined
shape: 0.98
appearance: 0.98
combined: 0.98
lda: 0.99
lda_window: 2
zscore: speaker
frame_rate: 100
delta_window: 2
