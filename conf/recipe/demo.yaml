# @package _global_
# The same pipeline, cut down to minutes on a laptop's CPU.
defaults:
  - override /detector: resnet18

recipe:
  name: demo
  detector_steps: 250
  detector_batch_size: 32

calibrate: true

patches:
  max_patches: 12

generator:
  encoder: vgg16
  depth: 2
  decoder_width: 16
  discriminator_width: 8
  size: 96
  crop: 48
  steps: 300
  learning_rate: 2.0e-3
  decay: true
  lambda_adv: 0.02
  lambda_reconstruction: 10.0
  source_content: true

synthesis:
  count: 1500
  residual: true
