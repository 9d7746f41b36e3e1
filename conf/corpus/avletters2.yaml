_target_: lipnet_visemes.corpora.avletters2.read
root: null
