_target_: lipnet_visemes.training.modules.GradientAscent
_partial_: true
learning_rate: 0.02
batch_size: 32
