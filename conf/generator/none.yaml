# The baseline arm. It takes UMG's keys and ignores them, so that one sweep can run both arms.
defaults: [umg, _self_]

_target_: null
