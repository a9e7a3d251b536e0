# @package _global_
# recipe=fast, cut down to a minute or two on a laptop's CPU.
defaults:
  - fast
  - _self_

recipe:
  name: demo
  detector_steps: 250
  detector_batch_size: 32

patches:
  max_patches: 12

generator:
  depth: 3
  decoder_width: 16
  discriminator_width: 8
  crop: 48
  steps: 300
  learning_rate: 2.0e-3

synthesis:
  count: 1500
