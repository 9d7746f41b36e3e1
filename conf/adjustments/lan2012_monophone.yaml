# @package _global_
# The paper's Table 1, with HTK's variance floor.
model:
  mixtures: [1, 2, 5, 9]
  passes: [4]
  start: flat
  choose_mixtures: true
  frames_per_gaussian: 0
  variance_floor: 0.01
callbacks:
  evaluation:
    scales: [0, 1, 5, 15]
    penalties: [-20, 0, 10]
    relative_penalties: false
