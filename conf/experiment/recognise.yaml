_target_: lipnet_visemes.experiments.fixed_split.recognise
_partial_: true
