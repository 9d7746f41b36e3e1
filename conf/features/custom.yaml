# Your own encoder, as features.encoder._target_=mine.Encoder.
kind: custom
