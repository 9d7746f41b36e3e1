_target_: lipnet_visemes.models.triphone.TriphoneTraining
_partial_: true
