_target_: lipnet_visemes.models.ctc.CtcTraining
_partial_: true
epochs: 120
batch_size: 16
learning_rate: 0.002
weight_decay: 0.05
