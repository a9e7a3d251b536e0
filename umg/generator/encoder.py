"""The frozen VGG encoder, and its weights."""

from pathlib import Path
from typing import Literal

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from umg.errors import UmgError
from umg.settings import weights_file

Vgg = Literal["vgg19", "vgg16"]

BLOCK_LENGTHS = {"vgg19": (2, 2, 4), "vgg16": (2, 2, 3)}  # convolutions before each pooling
BLOCK_WIDTHS = (64, 128, 256, 512)
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect")


class Encoder(nn.Module):
    """From a grey image in [0, 1] to relu1_1, relu2_1, ... up to relu<depth>_1."""

    def __init__(self, vgg: Vgg, depth: int) -> None:
        super().__init__()
        self.vgg = vgg
        stages = [nn.Sequential(convolution(1, BLOCK_WIDTHS[0]), nn.ReLU(inplace=True))]
        for block in range(depth - 1):
            width, layers = BLOCK_WIDTHS[block], nn.Sequential()
            for _ in range(BLOCK_LENGTHS[vgg][block] - 1):
                layers.extend([convolution(width, width), nn.ReLU(inplace=True)])
            layers.extend([nn.MaxPool2d(2), convolution(width, 2 * width), nn.ReLU(inplace=True)])
            stages.append(layers)
        self.stages = nn.ModuleList(stages).requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        return [images := stage(images) for stage in self.stages]

    def load_pretrained(self, file: Path) -> None:
        """Read a safetensors file with torchvision's names, `features.<layer>.weight`."""
        layers = [layer for layer in self.modules() if not list(layer.children())]
        try:
            with safe_open(file, "pt") as stored:
                for number, layer in enumerate(layers):
                    if isinstance(layer, nn.Conv2d):
                        weight, bias = (
                            stored.get_tensor(f"features.{number}.{name}").float()
                            for name in ("weight", "bias")
                        )
                        if number == 0:
                            weight, bias = _for_grey_input(weight, bias)
                        layer.load_state_dict({"weight": weight, "bias": bias})
        except (OSError, RuntimeError, SafetensorError) as error:
            raise UmgError(
                f"generator.weights={file} does not hold {self.vgg} weights: "
                f"give the model.safetensors of {_hub_name(self.vgg)}."
            ) from error


def find_weights(vgg: Vgg, local: Path | None) -> Path:
    """The user's file, or the hub's. Other weights are never used in their place."""
    if local is not None:
        file = weights_file(local)
        if not file.is_file():
            raise UmgError(f"generator.weights: there is no {file}; leave it out to download it.")
        return file
    if isinstance(cached := try_to_load_from_cache(_hub_name(vgg), "model.safetensors"), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(_hub_name(vgg), "model.safetensors"))
    except Exception as error:  # the hub's errors share no base class
        other = next(name for name in BLOCK_LENGTHS if name != vgg)
        raise UmgError(
            f"{_hub_name(vgg)} could not be downloaded ({type(error).__name__}): pass its "
            f"model.safetensors as generator.weights=FILE, or choose generator.encoder={other}."
        ) from error


def _hub_name(vgg: Vgg) -> str:
    return f"timm/{vgg}.tv_in1k"


def _for_grey_input(weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Fold grey-to-RGB and ImageNet normalisation in. With reflection padding this is exact."""
    mean, std = (torch.tensor(values).view(1, 3, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_STD))
    return (weight / std).sum(1, keepdim=True), bias - (weight * mean / std).sum((1, 2, 3))
