_target_: lipnet_visemes.corpora.manifest.read
root: null
frame_rate: 25 # of files that state none: .npy, .mat and folders of pictures
pictures: auto # whether videos and folders show faces or mouths
