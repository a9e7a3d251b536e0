# @package _global_
# The paper's decoding and losses, at the recipe's sizes and budgets.
alpha: 0.5
lambda_c: 0.001

synthesis:
  alpha_spread: 0.0
  residual: false

recipe:
  generator:
    skips: false
    grain: false
    residual: false
    shared: false
    source_content: false
    lambda_adv: 1.0
    lambda_reconstruction: 0.0
    lambda_ridges: 0.0
    lambda_texture: 0.0
