"""The HMM/GMM: its parameters, forward-backward, estimation and decoding."""
