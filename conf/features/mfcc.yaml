# MFCCs of the sound track, or stored ones. The system is then called audio.
kind: mfcc
delta_window: 2
