# @package _global_
# Cross-material, on a data set whose own test split holds unknown materials, as LivDet's does.
defaults:
  - override /protocol: official

sensor: each
