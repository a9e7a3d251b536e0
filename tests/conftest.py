import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["WANDB_MODE"] = "offline"
os.environ["WANDB_ERROR_REPORTING"] = "false"

# A background shell ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def temporary_folders(tmp_path_factory):
    os.environ["UMG_TEST_ROOT"] = str(tmp_path_factory.getbasetemp())
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        os.environ[name] = str(tmp_path_factory.mktemp("wandb"))


@pytest.fixture(scope="session")
def reference_data():
    if not os.environ.get("UMG_REFERENCE_DATA"):
        pytest.skip("set UMG_REFERENCE_DATA to the folder of real prints and reference values")
    return Path(os.environ["UMG_REFERENCE_DATA"]).resolve()


@pytest.fixture(scope="session")
def vgg_file(tmp_path_factory):
    """Random weights in the layout of the hub's files, so that most tests download nothing."""
    import torch
    from safetensors.torch import save_file
    from torchvision.models.vgg import cfgs, make_layers

    def write(name):
        file = tmp_path_factory.getbasetemp() / f"{name}.safetensors"
        if not file.exists():
            torch.manual_seed(0)
            layers = make_layers(cfgs[{"vgg16": "D", "vgg19": "E"}[name]])[:21]
            for layer in layers:
                if isinstance(layer, torch.nn.Conv2d):
                    torch.nn.init.kaiming_normal_(layer.weight)
            save_file({f"features.{k}": v for k, v in layers.state_dict().items()}, file)
        return file

    return write


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def quick(vgg_file, cache_dir):
    """Overrides that cut the networks and budgets down to a fraction of a second."""
    return [
        "recipe=demo",
        f"cache_dir={cache_dir}",
        "logger=csv",
        "trainer=cpu",
        "patches=minutiae",
        "patches.max_patches=2",
        "patches.min_patches=2",
        f"generator.weights={vgg_file('vgg16')}",
        "generator.depth=1",
        "generator.steps=2",
        "generator.batch_size=2",
        "synthesis.count=4",
        "synthesis.check=false",
        "detector.backbone=test_resnet",
        "detector.pretrained=false",
        "detector.size=48",
        "detector.steps=2",
        "detector.batch_size=4",
    ]


@pytest.fixture
def train(quick, tmp_path):
    """Run `umg train` quickly, on miniature simulated data unless `data=` is given."""
    from commands import MINIATURE, umg

    def run(*overrides, name="run", status=0):
        own_data = any(line.startswith("data=") for line in overrides)
        data = [] if own_data else MINIATURE
        assert umg("train", *quick, *data, f"output_dir={tmp_path / name}", *overrides) == status
        return tmp_path / name

    return run
