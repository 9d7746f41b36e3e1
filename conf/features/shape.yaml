# The AAM's shape parameters.
kind: shape
