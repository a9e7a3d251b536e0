# @package _global_
# Residual synthesis at the patches' own size, in front of a pretrained detector. docs/method.md.
defaults:
  - override /patches: grid
  - override /augment: symmetry
  - override /detector: resnet18

recipe:
  name: fast
  alpha: 0.75
  alpha_spread: 1.0
  detector_steps: 3000
  detector_batch_size: 100
  synthetic_share: 0.5 # so that the generator counts as much on a large set as on a small one
  generator:
    encoder: vgg16
    depth: 3
    decoder_width: 32
    discriminator_width: 16
    skips: true
    grain: true
    size: 96
    crop: 48
    steps: 2000
    learning_rate: 1.0e-3
    decay: true
    lambda_adv: 0.05
    lambda_reconstruction: 1.0
    lambda_ridges: 5.0
    lambda_texture: 2.0
    residual: true
    shared: true
    source_content: true

patches:
  background: hide

calibrate: true
lambda_c: 0.0001

synthesis:
  count: 30000
  residual: true
