# @package _global_
# MFCCs of the sound track, or stored ones. The system is then called audio.
features:
  kind: mfcc
  delta_window: 4

language:
  classes: true
