"""Where on a finger its score came from."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from umg.detectors.backbones import channel_statistics
from umg.detectors.style.network import Level
from umg.detectors.style_head import StyleHead
from umg.prints.patches import PATCH_SIZE, Poses

REACH = PATCH_SIZE / 4  # pixels; the deviation of the Gaussian around each pose


def local_logits(
    levels: Sequence[Level], head: StyleHead, offset: Tensor, poses: Poses
) -> NDArray[np.float64]:
    """The logit, to first order, of a finger that was everywhere as it is around each pose.

    Statistics are sums over places, so each place has an exact share in them. `poses` count from
    the centre of the finger's box.
    """
    levels = [Level(one.values.float().cpu(), one.weights.cpu(), one.stride) for one in levels]
    parts = [part for level in levels for part in channel_statistics(*level[:2])]
    with torch.enable_grad():
        style = (torch.cat(parts, 1) + offset).requires_grad_()
        logit = head(style)
        slopes = torch.autograd.grad(logit, style)[0][0].split(head.parts)
    local = np.full(len(poses), logit.item())
    for number, (values, weights, stride) in enumerate(levels):
        mean, deviation = (part[0] for part in parts[2 * number : 2 * number + 2])
        by_mean, by_deviation = slopes[2 * number : 2 * number + 2]
        apart = values[0].permute(1, 2, 0) - mean
        shares = apart @ by_mean + (apart**2 - deviation**2) @ (by_deviation / deviation / 2)
        down, across = (
            np.exp(
                -0.5 * ((((np.arange(side) + 0.5 - side / 2) * stride)[:, None] - at) / REACH) ** 2
            )
            for side, at in zip(shares.shape, (poses[:, 1], poses[:, 0]), strict=True)
        )
        total, weight = (
            np.einsum("yp,yx,xp->p", down, field.numpy(), across)
            for field in (shares * weights[0, 0], weights[0, 0])
        )
        local += total / np.maximum(weight, 1e-300)
    return local
