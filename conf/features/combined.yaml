# The AAM's shape and appearance through a second PCA.
kind: combined
