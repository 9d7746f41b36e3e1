_target_: lipnet_visemes.experiments.fixed_split.visemes
_partial_: true
