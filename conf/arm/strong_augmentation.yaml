# @package _global_
defaults:
  - override /generator: none
  - override /augment: strong
