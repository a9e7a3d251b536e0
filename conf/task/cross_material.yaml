# @package _global_
defaults:
  - override /protocol: leave_one_out

sensor: ${oc.select:compared.sensor,each}
fold: ${oc.select:compared.materials,each}
