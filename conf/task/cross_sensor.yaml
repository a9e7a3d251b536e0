# @package _global_
defaults:
  - override /protocol: cross_sensor

sensor: ${oc.select:compared.sources,each}
target_sensor: ${oc.select:compared.targets,each}
