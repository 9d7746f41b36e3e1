# @package _global_
# A search for the least validation error. It needs the extra `optuna`.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    direction: minimize
    n_trials: 20
    n_jobs: ${gpus:}
    sampler:
      seed: 0
    params:
      model.states: range(2, 4)
      model.mixtures: choice(4, 8, 16, 32)
      model.frames_per_gaussian: choice(10, 20, 40, 80)
      model.variance_floor: tag(log, interval(0.01, 0.5))
      features.delta_window: range(1, 5)
