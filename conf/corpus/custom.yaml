# Your own reader. Its arguments are any other corpus keys.
_target_: null
