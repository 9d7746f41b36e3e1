# @package _global_
# States a phone.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.states: 1,2,3,4
