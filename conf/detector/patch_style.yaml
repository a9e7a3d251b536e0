# A patch CNN that classifies its middle layers' statistics: solved first, then fine-tuned gently.
defaults: [timm, _self_]

backbone: resnet50.a1_in1k
head: style
last_blocks: 1 # of the last of those layers; null runs them all
head_patches: 4000 # the head is solved on about this many
learning_rate: 1.0e-5
finetune_factor: 1.0
steps: ${oc.select:recipe.finetuning_steps,${recipe.detector_steps}}
