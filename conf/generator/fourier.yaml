# Swaps low-frequency amplitudes between prints. Like `none`, it takes UMG's keys and ignores them.
defaults: [umg, _self_]

_target_: umg.generator.fourier.FourierGenerator
radius: 0.06 # in cycles a pixel; ridges lie at about 0.11
