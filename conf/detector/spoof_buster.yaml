_target_: umg.detectors.patch_cnn.PatchCnn
backbone: mobilenetv1_100 # any timm model
size: 224 # patches are resized to this
pretrained: false
weights: null # a local file of pretrained weights, in place of a download
optimizer: rmsprop
learning_rate: 1.0e-3 # with cosine decay
finetune_factor: 0.1 # on the learning rate, with init_from
steps: ${recipe.detector_steps}
batch_size: ${recipe.detector_batch_size}
synthetic_share: ${oc.select:recipe.synthetic_share,null} # of a batch; null: as in the data
augment: ${augment}
