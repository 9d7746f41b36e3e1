# @package _global_
# The variants of the clustering rule.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      callbacks.clustering.min_rate: 0,0.03
      callbacks.clustering.relaxed: false,true
      callbacks.clustering.mix: false,true
