"""From plain configurations to the objects that they describe."""

import importlib
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import ValidationError

from umg.data.datamodule import FingerprintDataModule
from umg.data.protocol_settings import find_name
from umg.data.readers.base import Reader
from umg.data.samples import materials_of
from umg.errors import UmgError, describe
from umg.generator.settings import GeneratorSettings, SynthesisSettings
from umg.settings import Seed, Settings, UserPath

Built = TypeVar("Built")

# Settings that users know by a top-level name.
TYPED_AS = {
    **{f"generator.{key}": key for key in ("alpha", "lambda_c", "lambda_s")},
    **{f"protocol.{key}": key for key in ("fold", "sensor", "target_sensor")},
    **{f"protocol.{key}": key for key in ("split_seed", "split_by")},
}


class Common(Settings):
    seed: Seed
    cache_dir: UserPath
    output_dir: UserPath | None


class Scoring(Settings):
    calibrate: bool


def build(key: str, kind: Callable[..., Built], arguments: Any) -> Built:
    """`kind(**arguments)`, with a wrong value reported under the key that the user would type."""
    if not isinstance(arguments, Mapping):
        raise UmgError(f"{key}={arguments} is a group of settings: set one, as in {key}.KEY=VALUE.")
    with _explained(key):
        return kind(**arguments)


def instantiate(key: str, node: Any) -> Any:
    """Build each `_target_` in `node`, innermost first."""
    if isinstance(node, list):
        return [instantiate(f"{key}.{number}", item) for number, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    arguments = {k: instantiate(f"{key}.{k}", v) for k, v in node.items() if k != "_target_"}
    if "_target_" not in node:
        return arguments
    return build(key, find_target(key, node["_target_"]), arguments)


def find_target(key: str, target: str) -> Any:
    if "" not in sys.path:
        sys.path.append("")  # as under `python train.py`, a module in the current folder is found
    module, _, name = str(target).rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except (AttributeError, ImportError, ValueError) as error:
        raise UmgError(
            f"{key}._target_={target} cannot be imported ({error}): write module.Class."
        ) from error


def build_common(config: Mapping[str, Any]) -> Common:
    return build("", Common, {key: config[key] for key in Common.model_fields})


def build_reader(config: Mapping[str, Any]) -> Reader:
    if config["data"].get("root", "") is None:
        keys = (
            " ".join(f"roots.{name}=PATH" for name in config.get("roots", ())) or "data.root=PATH"
        )
        raise UmgError(f"Say where the data lies: pass {keys}, or set UMG_DATA_ROOT.")
    return instantiate("data", config["data"])


def build_generator(node: Mapping[str, Any]) -> GeneratorSettings | None:
    """None for `generator=none`, whose other settings are still checked."""
    settings = build("generator", GeneratorSettings, {k: v for k, v in node.items() if k != "name"})
    if node["name"] not in ("umg", "none"):
        raise UmgError(f"generator.name={node['name']} is not a choice: use generator=umg or none.")
    return settings if node["name"] == "umg" else None


def build_synthesis(node: Any, data: FingerprintDataModule) -> SynthesisSettings:
    """With `materials` spelled as in the data, where they must be known ones."""
    settings = build("synthesis", SynthesisSettings, node)
    if settings.materials is None:
        return settings
    known = materials_of(data.splits[0].train)
    names = {find_name("synthesis.materials", name, known) for name in settings.materials}
    if len(names) < 2:
        raise UmgError("synthesis.materials names one material twice: name two different ones.")
    return settings.model_copy(update={"materials": sorted(names)})


@contextmanager
def _explained(key: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # albumentations only warns of an argument that it does not know.
            warnings.filterwarnings("error", "Argument.* not valid")
            yield
    except ValidationError as error:
        raise UmgError(_one_line(key, error)) from error
    except (TypeError, UserWarning, ValueError) as error:
        raise UmgError(f"{key}: {describe(error)}") from error


def _one_line(group: str, error: ValidationError) -> str:
    first = error.errors()[0]
    # A field of several types has one complaint for each.
    reasons = [fault["msg"] for fault in error.errors() if fault["loc"][:1] == first["loc"][:1]]
    reason = ", or ".join(
        dict.fromkeys(
            r.removeprefix("Value error, ").replace("Input should", "it should") for r in reasons
        )
    )
    if not first["loc"]:
        return f"{group}: {reason.rstrip('.')}."
    key = ".".join(filter(None, [group, str(first["loc"][0])]))
    if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{key} is not a setting: see --cfg."
    return f"{TYPED_AS.get(key, key)}={first['input']} is not valid: {reason.rstrip('.')}."
