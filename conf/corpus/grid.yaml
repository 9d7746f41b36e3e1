_target_: lipnet_visemes.corpora.grid.read
root: null
