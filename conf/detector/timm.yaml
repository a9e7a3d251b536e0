# What detector=<timm backbone> means.
defaults: [spoof_buster, _self_]

backbone: ???
size: 96
pretrained: true
optimizer:
  _target_: torch.optim.AdamW
