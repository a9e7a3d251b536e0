# One job on all of this machine's GPUs, which share each batch.
defaults: [auto, _self_]

devices: -1
