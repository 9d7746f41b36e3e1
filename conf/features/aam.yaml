# The AAM's shape and appearance parameters, concatenated.
kind: aam
