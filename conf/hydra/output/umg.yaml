# @package hydra
# umg names its own folders and keeps its own logs. Another `dir` is taken as output_dir.
run:
  dir: .
sweep:
  dir: .
  subdir: .
callbacks:
  planning:
    _target_: umg.cli.composing.Planning
    scratch: ???
hydra_logging:
  incremental: true # or Hydra would close the handlers of a program that calls umg
job_logging:
  incremental: true
