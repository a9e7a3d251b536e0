# One GPU a job. A job that is pre-empted or runs out of time saves, and is queued again.
defaults:
  - submitit_slurm
  - _self_

gpus_per_node: 1 # null runs on CPUs
cpus_per_task: 8
mem_gb: 32
timeout_min: 240
signal_delay_s: 120 # the time to save in, before the limit
max_num_timeout: 100
additional_parameters:
  requeue: true
