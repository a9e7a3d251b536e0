# What detector=<timm backbone> means.
defaults: [spoof_buster, _self_]

backbone: ???
size: 96
pretrained: true
optimizer: adamw
synthetic_share: ${oc.select:recipe.synthetic_share,null} # of a batch; null: as in the data
