# @package _global_
# The channel means and deviations of frozen networks over the finger. docs/style.md.
defaults:
  - override /patches: grid # it needs no minutiae
  - override /generator: none

calibrate: true
protocol:
  val_share: 0.1 # left-out fingers set its threshold, so more of them can train
patches:
  max_patches: 12 # only a generator and the check for unfamiliar images read them
  background: hide

detector:
  _target_: umg.detectors.style.detector.StyleDetector
  backbones: # any timm models; null drops one
    cnn:
      name: resnet50.a1_in1k
      layers: [1, 2, 3] # timm's out_indices; null takes the middle ones
      last_blocks: 1 # of the last layer's blocks; null runs them all
      pretrained: true
      weights: null # a local file, in place of a download
    transformer:
      name: vit_small_patch14_dinov2.lvd142m
      layers: [2, 3]
      last_blocks: null
      all_tokens: false # false: every other one, as on a chessboard
      pretrained: true
      weights: null
  ridge: 0.2 # the penalty on the classifier's weights
  envelope: 0.25 # higher: what is unlike the training lives becomes a spoof sooner
  max_synthetic: 500 # with a generator: synthetic patches of each class, drawn by seed
