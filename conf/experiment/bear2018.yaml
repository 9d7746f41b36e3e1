_target_: lipnet_visemes.experiments.bear2018.run
_partial_: true
