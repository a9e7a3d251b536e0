# Any Lightning logger may stand beside it. umg fills in save_dir, name and version.
tensorboard:
  _target_: pytorch_lightning.loggers.TensorBoardLogger
  default_hp_metric: false
