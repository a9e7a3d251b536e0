# @package _global_
callbacks:
  early_stopping:
    _target_: pytorch_lightning.callbacks.EarlyStopping
    monitor: val/loss
    patience: 3 # validations

trainer:
  val_check_interval: 0.1 # of the steps
