_target_: lipnet_visemes.training.triphones.TriphoneTraining
_partial_: true
