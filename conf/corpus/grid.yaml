_target_: lipnet_visemes.corpora.grid.read
root: null
pictures: auto # whether the videos show faces or mouths
