# The AAM's appearance parameters.
kind: appearance
