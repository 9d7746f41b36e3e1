_target_: lipnet_visemes.experiments.visemes.run
_partial_: true
published: best # of the published maps of the learned map's size, train the best predicted, all or none
