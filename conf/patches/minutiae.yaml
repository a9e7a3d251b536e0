points: minutiae # from NIST MINDTCT
min_patches: 10 # an image with fewer minutiae is topped up from the grid
max_patches: null # or keep this many, well spread
stride: 48 # of the grid, in pixels
min_foreground: 0.5 # the share of a patch that must lie on the print
background: keep # hide: the finger lies on its own mean grey, so no detector can learn the rest
xyt_convention: nist # patches=xyt: nist (mindtct's default), m1 (mindtct -m1) or iso
