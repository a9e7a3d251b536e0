"""Training the generator (Chugh & Jain, Algorithm 1)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from umg.generator.adain import adain, blend, style_of
from umg.generator.losses import (
    GeneratorLoss,
    LossTerms,
    discriminator_loss,
    ridge_loss,
    texture_loss,
)
from umg.generator.networks import Discriminator, Generator
from umg.generator.settings import GeneratorSettings
from umg.training.acceleration import constant
from umg.training.stepping import SteppedModule

DECODER, DISCRIMINATOR = 0, 1  # the optimisers


class Extras(NamedTuple):
    """What the paper does not have: training on the residual, and the weights of three losses."""

    residual: bool
    reconstruction: float
    ridges: float
    texture: float


class GeneratorModule(SteppedModule):
    """Its batches are `PairBatch`es."""

    skips_weights = True

    def __init__(self, settings: GeneratorSettings) -> None:
        decay_steps = settings.steps if settings.decay else None
        super().__init__(settings.side, settings.learning_rate, decay_steps)
        self.settings, self.alpha = settings, constant(settings.alpha)
        self.generator = Generator(settings.architecture)
        self.generator.encoder.load_pretrained(settings.weights_file)
        self.discriminator = Discriminator(settings.side, settings.discriminator_width)
        self.loss = GeneratorLoss(
            settings.lambda_c, settings.lambda_s, settings.lambda_adv, settings.saturating
        )
        self.extras = Extras(
            settings.residual,
            settings.lambda_reconstruction,
            settings.lambda_ridges,
            settings.lambda_texture,
        )

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [
            torch.optim.Adam(network.parameters(), fused=True, **self.optimizer_options())
            for network in (self.generator.decoder, self.discriminator)
        ]

    def step(self, *batch: Tensor) -> dict[str, Tensor]:
        content, style = map(self.generator.enlarge, batch)
        networks = self.generator, self.discriminator, self.loss
        alpha, noise = self.alpha, torch.randn_like(content) if self.settings.grain else None
        if self.settings.residual:  # every extent, and a third of the samples the whole way
            alpha = (1.5 * torch.rand_like(content[:, :, :1, :1])).clamp(max=1)
        with self.turn_of(DECODER):
            losses, fake = self.compute(
                _generate, *networks, self.extras, alpha, content, style, noise
            )
            self.descend(DECODER, losses["total"])
        with self.turn_of(DISCRIMINATOR):
            losses["discriminator"] = self.compute(_discriminate, self.discriminator, style, fake)
            self.descend(DISCRIMINATOR, losses["discriminator"])
        return {f"loss/{name}": value.detach() for name, value in losses.items()}


def _generate(
    generator: Generator,
    discriminator: Discriminator,
    loss: GeneratorLoss,
    extras: Extras,
    alpha: Tensor,
    content: Tensor,
    style: Tensor,
    noise: Tensor | None,
) -> tuple[dict[str, Tensor], Tensor]:
    own = generator.encoder(content)
    styles = [style_of(level) for level in generator.encoder(style)]
    moved = [adain(*pair, alpha) for pair in generator.used(list(zip(own, styles, strict=True)))]
    fake, added = generator.decoder(moved, noise), {}
    if extras.reconstruction or extras.residual:
        rebuilt = generator.decoder(generator.used(own), noise)
        added["reconstruction"] = F.l1_loss(rebuilt, content)
    if extras.residual:
        fake = content + fake - rebuilt
        styles = [blend(style_of(a), b, alpha) for a, b in zip(own, styles, strict=True)]
    reached = generator.encoder(fake)
    if extras.ridges:
        added["ridges"] = ridge_loss(fake, content)
    if extras.texture:
        added["texture"] = texture_loss(style_of(reached[0]), styles[0])
    terms = loss(reached, moved[-1], styles, discriminator(fake))
    losses = dict(zip(LossTerms._fields, terms, strict=True)) | added
    for name, value in added.items():
        losses["total"] = losses["total"] + getattr(extras, name) * value
    return losses, fake.detach()


def _discriminate(discriminator: Discriminator, real: Tensor, fake: Tensor) -> Tensor:
    return discriminator_loss(discriminator(real), discriminator(fake))
