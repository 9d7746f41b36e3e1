_target_: lipnet_visemes.corpora.kaldi.read
root: null
frame_rate: null # from the file frame_shift
