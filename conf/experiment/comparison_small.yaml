# @package _global_
# experiment=comparison, cut down for a CPU. No setting was chosen on these materials or pairs.
defaults:
  - override /recipe: demo
  - override /detector: resnet18

recipe:
  detector_steps: 200
synthesis:
  count: 1000

compared:
  sensor: optical
  materials: [3d_universal_targets, gold_fingers, wood_glue]
  sources: [capacitive, thermal]
  targets: [optical]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task: cross_material,cross_sensor
      seed: 0,1,2
      arm: no_generator,strong_augmentation,fourier,paper_synthesis_small,ours
