# @package _global_
# recipe=fast, cut down to a minute or two on a laptop's CPU.
defaults:
  - fast
  - _self_
  - override /detector: patch_style

recipe:
  name: demo
  detector_steps: 250
  finetuning_steps: 30 # of detector=patch_style, which starts from a solved head
  detector_batch_size: 32
  generator:
    decoder_width: 16
    discriminator_width: 8
    steps: 300
    learning_rate: 2.0e-3
    lambda_ridges: 1.5 # in so few steps, the discriminator pulls less at the ridges

patches:
  max_patches: 12

synthesis:
  count: 1500
