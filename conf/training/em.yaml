_target_: lipnet_visemes.training.modules.BaumWelch
_partial_: true
