# The steadied mouth as 100x50 pictures, for networks.
kind: crop
