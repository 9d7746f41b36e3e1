# @package _global_
# The paper's three states, five Gaussians and eleven passes.
model:
  mixtures: [1, 2, 5]
  passes: [3, 4]
  start: flat
  min_examples: 1 # with few repetitions, a nested model sees each word once

callbacks:
  clustering:
    scales: [1, 2, 4, 8, 16]
    penalties: [0, 1, 2]
  evaluation:
    scales: [2, 4, 8, 16, 32]
    penalties: [0, 1, 2]
