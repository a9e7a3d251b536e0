"""Adaptive instance normalisation (Chugh & Jain, Eq. 1 to 5)."""

from typing import NamedTuple

import torch
from torch import Tensor

EPSILON = 1e-5  # keeps dead channels from dividing by zero


class Style(NamedTuple):
    """Mean and deviation over space, per sample and channel, as (n, c, 1, 1)."""

    mean: Tensor
    std: Tensor


def style_of(features: Tensor) -> Style:
    features = features.float()
    mean = features.mean((2, 3), keepdim=True)
    variance = (features - mean).square().mean((2, 3), keepdim=True)
    return Style(mean, (variance + EPSILON).sqrt())


def blend(own: Style, other: Style, alpha: float | Tensor) -> Style:
    return Style(torch.lerp(own.mean, other.mean, alpha), torch.lerp(own.std, other.std, alpha))


def adain(content: Tensor, style: Style, alpha: float | Tensor = 1.0) -> Tensor:
    """Eq. 2, blended with the content by `alpha` as in Eq. 5."""
    own = style_of(content)
    # The blend of the features is AdaIN with blended statistics, which takes one pass less.
    mean, std = blend(own, style, alpha)
    gain = std.clamp(min=0) / own.std  # past alpha 1, a deviation could turn negative
    return torch.addcmul(mean - own.mean * gain, content, gain)
