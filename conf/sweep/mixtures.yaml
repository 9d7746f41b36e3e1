# @package _global_
# The most Gaussians a state.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.mixtures: 1,2,4,8,16,32
