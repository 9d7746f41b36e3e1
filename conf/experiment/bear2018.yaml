_target_: lipnet_visemes.experiments.study.bear2018.run
_partial_: true
