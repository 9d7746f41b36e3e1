# @package _global_
defaults:
  - /parts/ctc
  - override /training: ctc

model:
  _target_: lipnet_visemes.models.ctc.Ctc
  name: ctc # in the results
  network: # your own, with its arguments beside it
    _target_: lipnet_visemes.networks.tcn.Tcn
