# @package _global_
# The weights with the lowest validation loss become the model, in place of the last ones.
callbacks:
  best_checkpoint:
    _target_: pytorch_lightning.callbacks.ModelCheckpoint
    monitor: val/loss
    filename: best
    save_weights_only: true
    enable_version_counter: false

trainer:
  val_check_interval: 0.1 # of the steps
