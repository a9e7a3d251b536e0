"""timm backbones: their names, their weights, and the style statistics of their layers."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from umg.errors import UmgError

MOST_STAGES = 6
TINY_VARIANCE = 1e-8  # keeps a constant channel's gradient finite


def published_config(backbone: str) -> Any:
    """timm's description of a backbone, by `<model>` or `<model>.<weights tag>`."""
    model, _, tag = backbone.partition(".")
    if not timm.is_model(model):
        close = difflib.get_close_matches(model, timm.list_models(), 3)
        fix = f"did you mean {' or '.join(close)}?" if close else "see timm.list_models()."
        raise UmgError(f"The detector's backbone {backbone} is not a timm model: {fix}")
    tagged = timm.list_pretrained(f"{model}.*")
    if tag and backbone not in tagged:
        raise UmgError(
            f"The detector's backbone {backbone} is unknown: use {' or '.join(tagged or [model])}."
        )
    return timm.get_pretrained_cfg(backbone) or timm.models.PretrainedCfg()


def create_backbone(name: str, pretrained: bool, weights: Path | None, **options: Any) -> Any:
    """For grey images: timm sums the first layer's weights over the three colours."""
    if weights is not None:
        options["pretrained_cfg_overlay"] = {"file": str(weights)}
    return timm.create_model(name, pretrained or weights is not None, in_chans=1, **options)


@contextmanager
def loading_weights(name: str, weights: Path | None, key: str) -> Iterator[None]:
    """`key` is where the user would set `weights` and `pretrained`."""
    try:
        yield
    except UmgError:
        raise
    except Exception as error:  # the hub's errors share no base class
        raise UmgError(
            f"The weights of {name} could not be loaded from {weights or 'the hub'} "
            f"({type(error).__name__}): pass its model.safetensors as {key}.weights=FILE, or "
            f"{key}.pretrained=false to start from random ones."
        ) from error


@cache
def count_layers(name: str) -> int:
    """A convolutional network's stages, or a transformer's blocks."""
    try:
        with torch.random.fork_rng([]):  # or a seed's weights would depend on what was cached
            return len(create_backbone(name, False, None, features_only=True).feature_info.info)
    except (AssertionError, AttributeError, RuntimeError) as error:
        raise UmgError(f"timm gives no feature maps of {name}: choose another backbone.") from error


def middle_layers(name: str) -> list[int]:
    """The first layer sees little but tone, and the last ones see objects, not materials."""
    if (count := count_layers(name)) <= MOST_STAGES:
        return list(range(max(0, count - 4), max(1, count - 1)))
    return list(range(count // 6, count // 2))


def shorten_last_layer(network: Any, blocks: int | None, key: str) -> None:
    """Keep only the first blocks of a `features_only` network's last stage."""
    if blocks is None:
        return
    name, modules = network.feature_info.module_name()[-1], dict(network.named_modules())
    stage = modules.get(name, modules.get(name.replace(".", "_")))
    if not isinstance(sequence := getattr(stage, "blocks", stage), nn.Sequential):
        raise UmgError(f"This backbone has no stage to shorten: set {key}.last_blocks=null.")
    del sequence[blocks:]


def feature_maps(network: nn.Module, images: Tensor) -> list[Tensor]:
    """The outputs of a timm `features_only` network, as (n, channels, height, width)."""
    channels_last = getattr(network, "output_fmt", None) == "NHWC"
    return [level.permute(0, 3, 1, 2) if channels_last else level for level in network(images)]


def channel_statistics(level: Tensor, weights: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each channel's mean and deviation (Chugh & Jain, Eq. 1). `weights` sum to 1 over an image."""
    with torch.autocast(level.device.type, enabled=False):
        if weights is None:
            variance, mean = torch.var_mean(level.float(), (2, 3), correction=0)
            return mean, variance.clamp(min=TINY_VARIANCE).sqrt()
        places, weights = level.float().flatten(2).transpose(1, 2), weights.flatten(2)
        mean = weights @ places
        variance = weights @ (places - mean).square()
    return mean[:, 0], variance[:, 0].clamp(min=TINY_VARIANCE).sqrt()
