_target_: lipnet_visemes.models.hybrid.HybridTraining
_partial_: true
epochs: 40
batch_size: 16
learning_rate: 0.004
weight_decay: 0.05
mmi: 0.5 # the share of the epochs, at the end
acoustic_scale: 0.15
mmi_weight: 5.0
boost: 0.05
