# @package _global_
# The paper's generator at its full size, in front of the recipe's detector.
defaults:
  - paper_synthesis_small
  - _self_

synthesis:
  count: 50000

recipe:
  generator:
    encoder: vgg19
    depth: 4
    decoder_width: 64
    discriminator_width: 64
    size: 256
    crop: 96
    steps: 20000
    learning_rate: 1.0e-4
    decay: false
