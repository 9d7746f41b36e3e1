_target_: lipnet_visemes.experiments.recognise.run
_partial_: true
