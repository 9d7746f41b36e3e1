_target_: lipnet_visemes.corpora.avletters.read
root: null
