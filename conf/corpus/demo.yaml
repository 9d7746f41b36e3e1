# @package _global_
# Synthetic talking mouths with planted visemes.
corpus:
  _target_: lipnet_visemes.corpora.demo.read
  talkers: 4
  sentences: 100 # from each talker
  vocabulary: 120
  seed: ${seed}

callbacks:
  clustering:
    min_rate: 0.03 # thousands of held-out phonemes are bound to hold a few stray confusions
