"""Training the generator (Chugh & Jain, Algorithm 1)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.func import functional_call

from umg.data.batches import PairBatch
from umg.generator.adain import adain, blend, style_of
from umg.generator.losses import (
    GeneratorLoss,
    LossTerms,
    discriminator_loss,
    ridge_loss,
    texture_loss,
)
from umg.generator.networks import Discriminator, StyleTransfer
from umg.generator.settings import GeneratorSettings
from umg.training.module import CosineDecay, Losses, PatchModule, constant


class Extras(NamedTuple):
    """What the paper does not have: training on the residual, and the weights of three losses."""

    residual: bool
    reconstruction: float
    ridges: float
    texture: float


class GeneratorModule(PatchModule):
    """Its batches are `PairBatch`es.

    Neither network gets a gradient from the other's loss, and Adam treats each weight alone. So
    one step on the sum of the two losses equals the paper's step of each network in turn.
    """

    def __init__(
        self, settings: GeneratorSettings | Mapping[str, Any], pretrained: bool = True
    ) -> None:
        super().__init__()
        self.settings = settings = GeneratorSettings.model_validate(settings)
        self.side, self.alpha = settings.side, constant(settings.alpha)
        self.generator = StyleTransfer(settings.architecture)
        if pretrained:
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
        # A checkpoint holds the encoder, so loading it needs no other file.
        plain = settings.model_dump(exclude={"weights"})
        self.hparams.update(settings=plain, pretrained=False)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        optimizer = torch.optim.Adam(trained, self.settings.learning_rate, fused=self.may_fuse)
        if not self.settings.decay:
            return optimizer
        decay = CosineDecay(optimizer, self.settings.steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": decay, "interval": "step"}}

    def losses(self, batch: PairBatch) -> Losses:
        content, style = map(self.generator.enlarge, (batch.content, batch.style))
        terms, fake = self._generate(content, style)
        judged = self.discriminator(style), self.discriminator(fake.detach())
        terms["discriminator"] = discriminator_loss(*judged)
        logged = {f"loss/{name}": value.detach() for name, value in terms.items()}
        return Losses(terms["total"] + terms["discriminator"], logged)

    def _generate(self, content: Tensor, style: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        generator, extras, alpha = self.generator, self.extras, self.alpha
        noise = None if generator.decoder.to_grain is None else torch.randn_like(content)
        if extras.residual:  # every extent, and a third of the samples the whole way
            alpha = (1.5 * torch.rand_like(content[:, :, :1, :1])).clamp(max=1)
        alpha = alpha.float()  # as the statistics are, at any precision
        own = generator.encoder(content)
        styles = [style_of(level) for level in generator.encoder(style)]
        pairs = generator.used(list(zip(own, styles, strict=True)))
        moved = [adain(*pair, alpha) for pair in pairs]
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
        frozen = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        logits = functional_call(self.discriminator, frozen, (fake,))
        terms = dict(
            zip(LossTerms._fields, self.loss(reached, moved[-1], styles, logits), strict=True)
        )
        for name, value in added.items():
            terms["total"] = terms["total"] + getattr(extras, name) * value
        return terms | added, fake
