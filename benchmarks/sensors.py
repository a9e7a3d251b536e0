"""Restyle real prints as another sensor's, and ask two classifiers which sensor they see.

    python benchmarks/sensors.py PRINTS SOURCE:TARGET... [--dpi FOLDER=DPI...] [--with OVERRIDE...]

PRINTS holds a folder for each sensor, with files named `<finger>_<impression>`. Half of the
fingers train the classifiers, which choose between the pair, and among all the sensors.
`umg synthesize` sees only the other half, on which their accuracy is measured too.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tabulate import tabulate
from torch import nn

from umg.cli.main import main as umg
from umg.data.readers.files import find_images
from umg.generator.texture import describe_texture
from umg.parallel import progress
from umg.prints.patches import Patcher
from umg.prints.reading import STANDARD_DPI, Grey, read_image

PATCHER = Patcher(points="grid", max_patches=12)
RESTYLED = 400
JUDGE_STEPS, JUDGE_BATCH = 500, 32

Judge = Callable[[Grey], np.ndarray]


def halves(folder: Path) -> tuple[list[Path], list[Path]]:
    finger = {path: path.name.partition("_")[0] for path in find_images(folder)}
    first = set(sorted(set(finger.values()))[::2])
    return [p for p in finger if finger[p] in first], [p for p in finger if finger[p] not in first]


def texture_judge(patches: Grey, sensors: np.ndarray) -> Judge:
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    model.fit(describe_texture(patches), sensors)
    return lambda unknown: model.predict(describe_texture(unknown))


def cnn_judge(patches: Grey, sensors: np.ndarray) -> Judge:
    def images(grey: Grey) -> torch.Tensor:
        return torch.from_numpy(grey)[:, None] / 127.5 - 1

    torch.manual_seed(0)
    network = nn.Sequential()
    for before, after in [(1, 16), (16, 32), (32, 64)]:
        network.extend([nn.Conv2d(before, after, 3, 2), nn.BatchNorm2d(after), nn.ReLU()])
    network.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, sensors.max() + 1)])
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, JUDGE_STEPS)
    batches = np.random.default_rng(0).integers(len(patches), size=(JUDGE_STEPS, JUDGE_BATCH))
    for batch in progress("Training the judge", JUDGE_STEPS, "step", batches):
        optimizer.zero_grad()
        F.cross_entropy(network(images(patches[batch])), torch.tensor(sensors[batch])).backward()
        optimizer.step()
        schedule.step()
    return lambda unknown: network.eval()(images(unknown)).argmax(1).numpy()


def restyle(
    sides: dict[str, tuple[list[Path], int]], overrides: list[str], scratch: Path
) -> tuple[Grey, dict]:
    for side, (paths, dpi) in sides.items():
        (scratch / side).mkdir()
        for path in paths:
            shutil.copy(path, scratch / side)
        overrides = [f"{side}={scratch / side}", f"{side}_dpi={dpi}", *overrides]
    with redirect_stdout(sys.stderr):
        if umg(["synthesize", "alpha=1", f"count={RESTYLED}", f"output_dir={scratch}", *overrides]):
            sys.exit("umg synthesize failed")
    made = np.stack([read_image(path) for path in find_images(scratch / "synthetic/patches")])
    return made, json.loads((scratch / "synthetic/quality.json").read_text())["patches"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prints", type=Path)
    parser.add_argument("pairs", nargs="+", metavar="SOURCE:TARGET")
    parser.add_argument("--dpi", nargs="+", default=[], metavar="FOLDER=DPI")
    parser.add_argument("--with", nargs="+", default=["recipe=fast"], dest="overrides")
    options = parser.parse_args()
    files = {path.name: halves(path) for path in sorted(options.prints.iterdir()) if path.is_dir()}
    typed = dict(line.split("=") for line in options.dpi)
    dpi = {name: int(typed.get(name, STANDARD_DPI)) for name in files}

    @cache
    def cut(name: str, half: int) -> Grey:
        return np.concatenate([PATCHER.cut(path, dpi[name]).patches for path in files[name][half]])

    @cache
    def judges(*names: str) -> list[Judge]:
        known = [cut(name, 0) for name in names]
        labels = np.repeat(range(len(known)), [len(part) for part in known])
        return [train(np.concatenate(known), labels) for train in (texture_judge, cnn_judge)]

    def as_target(patches: Grey, target: str, among: Sequence[str]) -> str:
        shares = [(judge(patches) == among.index(target)).mean() for judge in judges(*among)]
        return " / ".join(f"{share:.0%}" for share in shares)

    rows = []
    for source, target in (pair.split(":") for pair in options.pairs):
        sides = {"content": source, "style": target}
        with tempfile.TemporaryDirectory() as scratch:
            given = {side: (files[name][1], dpi[name]) for side, name in sides.items()}
            made, quality = restyle(given, options.overrides, Path(scratch))
        kept = [f"{quality[key]:.0%}" for key in ("minutiae_kept", "fine_energy_kept")]
        for among in ([source, target], list(files)):
            shares = [as_target(x, target, among) for x in (cut(source, 1), made, cut(target, 1))]
            turned = quality["orientation_error_degrees"]
            rows.append([source, target, len(among), *shares, turned, *kept])
    header = ["Source", "Target", "Among", "Source's own", "Restyled", "Target's own"]
    header += ["Ridges turned, degrees", "Minutiae kept", "Fine energy kept"]
    print("Patches of real prints classed as the target's, by texture / by a CNN.")
    print(tabulate(rows, header, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
