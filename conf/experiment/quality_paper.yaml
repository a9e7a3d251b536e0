# @package _global_
# Galbally et al., Tables 4 and 6 and Figure 10: the swap on each sensor of LivDet 2009 and ATVS.
# Give roots.livdet=DIR roots.atvs=DIR, or choose one data set with data=... data.root=DIR.
defaults:
  - override /protocol: swap
  - override /detector: quality

calibrate: false # the paper's threshold is the LDA's own
sensor: each
roots:
  livdet: ${oc.env:UMG_DATA_ROOT,null}
  atvs: ${oc.env:UMG_DATA_ROOT,null}
years:
  livdet: 2009

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: livdet,atvs
