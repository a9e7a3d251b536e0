"""The two forms of `umg synthesize`."""

import re
from pathlib import Path

from umg.cache.stages import StageCache, digest
from umg.cli.arguments import CONF
from umg.cli.building import build, build_common, build_generator, build_synthesis, find_target
from umg.cli.composing import Composed, Config
from umg.cli.planning import OUTPUTS
from umg.data.datamodule import FingerprintDataModule, lives_in
from umg.data.protocol_settings import Protocol
from umg.errors import UmgError
from umg.experiment.restyling import cut_images, restyle_folder, synthesize_from_run
from umg.generator.settings import SynthesisSettings
from umg.prints.patches import Patcher
from umg.runs.folder import RunFolder
from umg.settings import Dpi, Settings, UserPath
from umg.training.hardware import Hardware
from umg.training.runtime import Runtime


class Folders(Settings):
    content: UserPath
    style: UserPath
    content_dpi: Dpi
    style_dpi: Dpi


def from_run(job: Composed) -> Path:
    common = build_common(job.config)
    run = RunFolder(Path(str(job.config["run"])).expanduser().absolute()).require_finished()
    trained = run.config
    if trained["generator"]["name"] != "umg":
        raise UmgError(f"{run.path} has no generators: name a run with generator=umg.")
    # A run may come from someone else, so it does not choose what is imported.
    presets = "".join(file.read_text("utf-8") for file in (CONF / "data").glob("*.yaml"))
    readers = re.findall(r"_target_: (\S+)", presets)
    node = {k: str(common.cache_dir) if k == "cache_dir" else v for k, v in trained["data"].items()}
    if node["_target_"] not in readers:
        raise UmgError(f"{run.path} was read by {node['_target_']}, which is not part of umg.")
    data = FingerprintDataModule(
        build("data", find_target("data", node.pop("_target_")), node),
        build("protocol", Protocol, trained["protocol"]),
        build("patches", Patcher, trained["patches"]),
        common.cache_dir,
    )
    typed = {key.removeprefix("synthesis.") for key in job.overrides} | {"count"}
    changes = {key: value for key, value in job.config["synthesis"].items() if key in typed}
    settings = build_synthesis(trained["synthesis"] | changes, data)
    output = common.output_dir or run.path
    with data.cache.in_use():
        return synthesize_from_run(run, data, settings, _runtime(job.config), output)


def from_folders(job: Composed) -> Path:
    config = job.config
    common = build_common(config)
    folders = build("", Folders, {key: config[key] for key in Folders.model_fields})
    patcher = build("patches", Patcher, config["patches"])
    generator = build_generator(config["generator"])
    settings = build("synthesis", SynthesisSettings, config["synthesis"])
    if generator is None or settings.materials:
        raise UmgError("content= and style= need generator=umg, and take no synthesis.materials.")
    runtime, cache = _runtime(config), StageCache(common.cache_dir)
    sides = [
        lives_in(folders.content, "", folders.content_dpi),
        lives_in(folders.style, "", folders.style_dpi),
    ]
    generator.check_weights()
    name = f"restyled-{digest(folders, patcher, generator, settings, common.seed)[:8]}"
    output = common.output_dir or OUTPUTS.absolute() / name
    with cache.in_use():
        content, style = (cut_images(samples, patcher, cache) for samples in sides)
        return restyle_folder(content, style, generator, settings, runtime, cache, output)


def _runtime(config: Config) -> Runtime:
    return Runtime(build("trainer", Hardware, config["trainer"]), build_common(config).seed)
