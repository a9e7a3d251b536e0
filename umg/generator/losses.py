"""The generator's and the discriminator's objectives (Chugh & Jain, Eq. 4 and 6 to 10)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from umg.generator.adain import Style, style_of
from umg.training.module import constant


class LossTerms(NamedTuple):
    total: Tensor
    content: Tensor
    style: Tensor
    adversarial: Tensor


def distance(first: Tensor, second: Tensor) -> Tensor:
    """The L2 norm per sample, not squared, as the paper's weights assume; then the batch's mean."""
    return torch.linalg.vector_norm((first.float() - second.float()).flatten(1), dim=1).mean()


def style_loss(features: Sequence[Tensor], styles: Sequence[Style]) -> Tensor:
    """Eq. 4."""
    terms = [
        distance(reached, wanted)
        for layer, style in zip(features, styles, strict=True)
        for reached, wanted in zip(style_of(layer), style, strict=True)
    ]
    return torch.stack(terms).sum()


def ridge_loss(output: Tensor, content: Tensor) -> Tensor:
    """One minus the correlation at the ridges' frequencies, which leaves tone and contrast free."""

    def ridges(images: Tensor) -> Tensor:
        smooth = F.avg_pool2d(images, 3, 1)
        return (smooth[..., 3:-3, 3:-3] - F.avg_pool2d(smooth, 7, 1)).flatten(1)

    return 1 - F.cosine_similarity(ridges(output), ridges(content), eps=0.01).mean()


def texture_loss(reached: Style, wanted: Style) -> Tensor:
    """Ratios of deviations. In Eq. 4, the faint channels that see grain count for nothing."""
    return ((reached.std + 0.01) / (wanted.std + 0.01)).log().abs().mean()


def adversarial_loss(fake_logits: Tensor, saturating: bool) -> Tensor:
    """Eq. 7, log(1 - D); or -log D, whose gradient survives a discriminator that wins early."""
    return (-F.softplus(fake_logits) if saturating else F.softplus(-fake_logits)).mean()


def discriminator_loss(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """Eq. 8, negated to be minimised."""
    return F.softplus(-real_logits).mean() + F.softplus(fake_logits).mean()


class GeneratorLoss(nn.Module):
    """Content, style and adversarial terms (Eq. 9, in which `lambda_adv` is 1)."""

    def __init__(
        self, lambda_c: float, lambda_s: float, lambda_adv: float = 1.0, saturating: bool = False
    ) -> None:
        super().__init__()
        self.lambda_c, self.lambda_s, self.lambda_adv = map(
            constant, (lambda_c, lambda_s, lambda_adv)
        )
        self.saturating = saturating

    def forward(
        self, features: Sequence[Tensor], target: Tensor, styles: Sequence[Style], logits: Tensor
    ) -> LossTerms:
        """`features` and `logits` are the output's; `target` is what was decoded (Eq. 6)."""
        content = distance(features[-1], target)
        style = style_loss(features, styles)
        adversarial = adversarial_loss(logits, self.saturating)
        total = self.lambda_c * content + self.lambda_s * style + self.lambda_adv * adversarial
        return LossTerms(total, content, style, adversarial)
