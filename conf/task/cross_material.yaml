# @package _global_
defaults:
  - override /protocol: leave_one_out

fold: ${oc.select:compared.materials,each}
