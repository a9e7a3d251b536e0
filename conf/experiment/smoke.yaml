# @package _global_
# Every stage for a few steps, to try a set-up. Its results mean nothing.
recipe:
  detector_steps: 2
  finetuning_steps: 2
  detector_batch_size: 8
  generator:
    steps: 2
patches:
  max_patches: 2
synthesis:
  count: 8
  check: false
