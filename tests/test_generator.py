import numpy as np
import pytest
import torch
from commands import ridges
from safetensors.torch import load_file
from torch import nn
from torchvision.models.vgg import cfgs, make_layers
from torchvision.transforms.functional import normalize

from umg.data.batches import PairBatch
from umg.errors import UmgError
from umg.generator.encoder import Encoder, find_weights
from umg.generator.health import check_health
from umg.generator.losses import discriminator_loss
from umg.generator.module import GeneratorModule
from umg.generator.networks import Architecture, Decoder, StyleTransfer, UpConvolution
from umg.generator.settings import GeneratorSettings
from umg.runtime import Runtime
from umg.training.hardware import Hardware

CONTENT = np.stack([ridges(seed, 96) for seed in range(4)])
STYLE = np.stack([ridges(seed, 96) // 2 for seed in range(4, 8)])


def torchvisions_features(name, file, images):
    layers = make_layers(cfgs[{"vgg16": "D", "vgg19": "E"}[name]])[:21]
    stored = load_file(file)
    layers.load_state_dict({key: stored[f"features.{key}"] for key in layers.state_dict()})
    hidden = normalize(images.expand(-1, 3, -1, -1), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    outputs = []
    for layer in layers:
        layer.padding_mode = "reflect"
        outputs.append(hidden := layer(hidden))
    return [outputs[n].detach() for n in {"vgg16": (1, 6, 11, 18), "vgg19": (1, 6, 11, 20)}[name]]


@pytest.mark.parametrize(("name", "source"), [("vgg19", "file"), ("vgg16", "hub")])
def test_the_encoder_matches_torchvision_with_reflection_padding(vgg_file, name, source):
    file = vgg_file(name) if source == "file" else find_weights(name, None)
    encoder, images = Encoder(name, depth=4), torch.tensor(CONTENT[:1, None, :48, :48]) / 255
    encoder.load_pretrained(file)
    for ours, theirs in zip(
        encoder(images), torchvisions_features(name, file, images), strict=True
    ):
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-3)


def test_vgg16_weights_are_never_taken_for_vgg19(vgg_file):
    with pytest.raises(UmgError, match="does not hold vgg19"):
        Encoder("vgg19", depth=4).load_pretrained(vgg_file("vgg16"))


def test_a_failed_download_names_both_ways_out(monkeypatch):
    def refuse(*_):
        raise ConnectionError

    monkeypatch.setattr("umg.generator.encoder.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("umg.generator.encoder.hf_hub_download", refuse)
    with pytest.raises(UmgError, match=r"timm/vgg19.tv_in1k.*generator.weights.*encoder=vgg16"):
        find_weights("vgg19", None)


def test_the_papers_decoder_mirrors_vgg19():
    layers = [layer for layer in Decoder(Architecture()).modules() if isinstance(layer, nn.Conv2d)]
    assert [layer.out_channels for layer in layers] == [256, 256, 256, 256, 128, 128, 64, 64, 1]
    assert [n for n, layer in enumerate(layers) if isinstance(layer, UpConvolution)] == [1, 5, 7]
    assert {layer.padding_mode for layer in layers if type(layer) is nn.Conv2d} == {"reflect"}


def test_the_merged_upsampling_is_nearest_upsampling_with_reflection_padding():
    layer, features = UpConvolution(3), torch.randn(2, 3, 5, 4)
    padded = nn.ReflectionPad2d(1)(nn.Upsample(scale_factor=2)(features))
    torch.testing.assert_close(layer(features), torch.conv2d(padded, layer.weight, layer.bias))


@pytest.fixture
def generator(vgg_file):
    torch.manual_seed(0)
    generator = StyleTransfer(Architecture(encoder="vgg16", depth=2, decoder_width=8, size=96))
    generator.encoder.load_pretrained(vgg_file("vgg16"))
    nn.init.normal_(generator.decoder.to_grey.weight)
    return generator.requires_grad_(False)


def test_residual_synthesis_is_the_content_plus_the_change_of_style(generator):
    content = torch.tensor(CONTENT)
    other, own = generator.style(torch.tensor(STYLE)), generator.style(content)
    change = generator(content, other, 0.7, False) - generator(content, own, 0.7, False)
    assert change.abs().mean() > 1
    torch.testing.assert_close(
        generator(content, other, 0.7, True), content + change, atol=0.01, rtol=0
    )
    assert torch.equal(generator(content, other, 0.0, True), content.float())


def test_a_saved_generator_opens_whole_and_a_truncated_one_is_refused(generator, tmp_path):
    file, content = tmp_path / "g.safetensors", torch.tensor(CONTENT)
    generator.save(file)
    style = generator.style(torch.tensor(STYLE))
    assert torch.equal(
        StyleTransfer.load(file)(content, style, 1, False), generator(content, style, 1, False)
    )
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(UmgError, match="not a whole generator"):
        StyleTransfer.load(file)


def test_each_batch_is_one_step_of_both_networks_and_none_of_the_encoder(vgg_file):
    module = GeneratorModule(
        GeneratorSettings(weights=vgg_file("vgg19"), depth=2, size=48, discriminator_width=4)
    )
    before = {name: tensor.clone() for name, tensor in module.named_parameters()}
    batches = [PairBatch(torch.tensor(CONTENT), torch.tensor(STYLE))] * 3
    Runtime(Hardware()).fit("generator", module, torch.utils.data.DataLoader(batches, None), 4)
    for name, tensor in module.named_parameters():
        assert torch.equal(tensor.cpu(), before[name]) == (".encoder." in name), name
    (optimizer,) = module.trainer.optimizers
    assert {int(state["step"]) for state in optimizer.state.values()} == {3}


def test_neither_network_learns_from_the_others_loss(vgg_file):
    small = {"depth": 2, "size": 48, "discriminator_width": 4}
    module = GeneratorModule(GeneratorSettings(weights=vgg_file("vgg19"), **small))
    nn.init.normal_(module.generator.decoder.to_grey.weight, std=0.01)
    batch = PairBatch(torch.tensor(CONTENT), torch.tensor(STYLE))
    module.losses(batch).total.backward()
    content, style = map(module.generator.enlarge, batch[:2])
    terms, fake = module._generate(content, style)
    judging = discriminator_loss(module.discriminator(style), module.discriminator(fake))
    for network, loss in {
        module.generator.decoder: terms["total"],
        module.discriminator: judging,
    }.items():
        weights = list(network.parameters())
        alone = torch.autograd.grad(loss, weights, retain_graph=True)
        torch.testing.assert_close([weight.grad for weight in weights], list(alone))


FAILURES = {
    "flat": (np.full(CONTENT.shape, 128), "collapsed"),
    "one picture for every input": (np.stack([ridges(99, 96).T] * 4), "collapsed"),
    "noise": (np.random.default_rng(0).uniform(0, 255, CONTENT.shape), "collapsed"),
    "inverted": (255 - CONTENT, "collapsed"),
    "huge": (CONTENT * 100.0 - 12800, "diverged"),
    "nan": (np.full(CONTENT.shape, np.nan), "diverged"),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failed_generator_is_recognised(name):
    check_health(CONTENT, STYLE, CONTENT.astype(np.float32) * 0.4 + 20)
    decoded, verdict = FAILURES[name]
    with pytest.raises(UmgError, match=verdict):
        check_health(CONTENT, STYLE, decoded.astype(np.float32))
