"""The command line of the two commands that take Hydra overrides."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# Inside the package in a wheel, beside it in a checkout.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
LAUNCHER = re.compile(r"\+*hydra[./]launcher[.=]")


@dataclass(frozen=True)
class Request:
    overrides: list[str]
    multirun: bool
    show_config: bool
    config_dir: Path | None

    @property
    def launcher(self) -> list[str]:
        """The overrides that say where jobs run. They change no result."""
        return [line for line in self.overrides if LAUNCHER.match(line)]

    @property
    def settings(self) -> list[str]:
        return [line for line in self.overrides if not LAUNCHER.match(line)]


def parse_request(verb: str, text: str, groups: list[str], arguments: list[str]) -> Request:
    choices = "\n".join(f"  {group:<12}{', '.join(options(group))}" for group in groups)
    parser = argparse.ArgumentParser(
        prog=f"umg {verb}",
        description=text,
        epilog=f"choices:\n{choices}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    if verb == "train":
        parser.add_argument("-m", "--multirun", action="store_true", help="sweep over a,b,c")
    parser.add_argument("-c", "--cfg", action="store_true", help="print every setting and stop")
    parser.add_argument("--config-dir", type=Path, help="a folder of your own configuration groups")
    parsed = parser.parse_intermixed_args(arguments)
    # Hydra's own spelling is `--cfg job`.
    overrides = [line for line in parsed.overrides if not (parsed.cfg and line == "job")]
    return Request(overrides, getattr(parsed, "multirun", False), parsed.cfg, parsed.config_dir)


def options(group: str, root: Path = CONF) -> list[str]:
    return sorted(file.stem for file in (root / group).glob("*.yaml"))
