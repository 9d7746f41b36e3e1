# PCA of the grey, steadied mouth crop.
kind: pca
