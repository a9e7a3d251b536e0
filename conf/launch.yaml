# What a Hydra launcher sees: the number of a job that umg has already planned and checked.
defaults:
  - _self_
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

job: 0

hydra:
  job:
    name: umg
  output_subdir: null
  sweep:
    subdir: .
