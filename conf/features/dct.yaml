# DCT of the grey, steadied mouth crop.
kind: dct
