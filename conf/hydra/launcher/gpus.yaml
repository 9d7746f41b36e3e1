# Jobs side by side on this machine, one on each GPU.
defaults:
  - joblib

n_jobs: ${gpus:}
batch_size: 1
