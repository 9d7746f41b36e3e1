# @package _global_
# The kinds of features, for a corpus of faces or of mouths with landmarks.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      features: aam,aam_pca,hilda,shape,appearance,combined,pca,dct
