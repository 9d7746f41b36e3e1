_target_: lipnet_visemes.experiments.visemes.run
_partial_: true
