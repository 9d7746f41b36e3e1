# Optical flow in a few regions of the mouth, which carries over between people and lights.
kind: motion
