# The AAM and a PCA of the steadied crop, together.
kind: aam_pca
