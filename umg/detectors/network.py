"""A timm backbone that classifies one patch."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from umg.data.batches import to_images
from umg.detectors.backbones import (
    channel_statistics,
    create_backbone,
    feature_maps,
    middle_layers,
    published_config,
    shorten_last_layer,
)
from umg.detectors.style_head import StyleHead


class PatchNetwork(nn.Module):
    """From uint8 patches to two logits, live and spoof. Resizing and normalising are inside."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, backbone: str, size: int, pretrained: bool = False, weights: Path | None = None
    ) -> None:
        super().__init__()
        self.size = size
        self.architecture: dict[str, Any] = {"backbone": backbone, "size": size}
        published = published_config(backbone)
        options: dict[str, Any] = {"img_size": size} if published.fixed_input_size else {}
        self.backbone = create_backbone(
            backbone, pretrained, weights, **options, **self._outputs(backbone)
        )
        self.register_buffer("mean", torch.tensor(published.mean).mean())
        self.register_buffer("std", torch.tensor(published.std).mean())
        self.to(memory_format=torch.channels_last)

    def forward(self, patches: Tensor) -> Tensor:
        return self.backbone(self._images(patches)).float()

    def embed(self, patches: Tensor) -> Tensor:
        features = self.backbone.forward_features(self._images(patches))
        return self.backbone.forward_head(features, pre_logits=True).flatten(1).float()

    def _outputs(self, backbone: str) -> dict[str, Any]:
        return {"num_classes": 2}

    def _images(self, patches: Tensor) -> Tensor:
        return (to_images(patches, self.size).to(self.mean.dtype) - self.mean) / self.std


class StylePatchNetwork(PatchNetwork):
    """It classifies the statistics of the middle layers, and has no later ones."""

    def __init__(
        self,
        backbone: str,
        size: int,
        pretrained: bool = False,
        weights: Path | None = None,
        last_blocks: int | None = None,
    ) -> None:
        super().__init__(backbone, size, pretrained, weights)
        self.architecture |= {"head": "style", "last_blocks": last_blocks}
        shorten_last_layer(self.backbone, last_blocks, "detector")
        self.head = StyleHead(self.backbone.feature_info.channels())

    def forward(self, patches: Tensor) -> Tensor:
        return nn.functional.pad(self.head(self.embed(patches))[:, None], (1, 0))

    def embed(self, patches: Tensor) -> Tensor:
        levels = feature_maps(self.backbone, self._images(patches))
        return torch.cat([part for level in levels for part in channel_statistics(level)], 1)

    def train(self, mode: bool = True) -> Self:
        """BatchNorm keeps its pretrained statistics, on which the head was solved."""
        super().train(mode).backbone.eval()
        return self

    def _outputs(self, backbone: str) -> dict[str, Any]:
        return {"features_only": True, "out_indices": middle_layers(backbone)}


def network_from(
    backbone: str,
    size: int,
    head: str = "linear",
    last_blocks: int | None = None,
    pretrained: bool = False,
    weights: Path | None = None,
) -> PatchNetwork:
    if head == "style":
        return StylePatchNetwork(backbone, size, pretrained, weights, last_blocks)
    return PatchNetwork(backbone, size, pretrained, weights)
