"""What one fold of MSU-FPAD costs under `recipe=paper` and `recipe=fast`, from measured rates.

    python benchmarks/cost.py [more overrides]

Each recipe runs through `umg train` at its own sizes, for a few steps. Each stage's rate is then
applied to the recipe's whole budget. The paper's VGG-19 has random weights, which cost the same.
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch
import yaml
from speed import ON_GPU, TRAIN, output_of, write_random_vgg19
from tabulate import tabulate

SCORED_IMAGES = 2800  # 1,000 test lives, an average material, and 15% of the other 9,246
SHORT = {
    ("cpu", "paper"): "generator.steps=4 synthesis.count=24 detector.steps=5",
    ("cpu", "fast"): "generator.steps=20 synthesis.count=160 detector.steps=12",
    ("cuda", "paper"): f"{ON_GPU} synthesis.count=12800 data.subjects=240",
    ("cuda", "fast"): "data.subjects=240",
}
SMALL_DATA = "data.subjects=10 data.fingers=1 data.spoofs_per_material=6"


def measure(recipe: str, device: str, scratch: Path, extra: list[str]) -> list[list[object]]:
    """For each stage: the patches of a whole fold, the measured rate, and the seconds."""
    whole = yaml.safe_load(output_of(TRAIN, f"recipe={recipe}", "--cfg"))
    output_of(
        TRAIN,
        *f"recipe={recipe} logger=csv synthesis.check=false trainer.accelerator={device}".split(),
        *(SMALL_DATA if device == "cpu" else "").split(),
        *SHORT[device, recipe].split(),
        *[f"generator.weights={scratch / 'vgg19.safetensors'}"] * (recipe == "paper"),
        f"cache_dir={scratch / 'cache'}",
        f"output_dir={scratch / recipe}",
        *extra,
    )
    timings = json.loads((scratch / recipe / "timings.json").read_text())
    scores = (scratch / recipe / "scores.csv").read_text().splitlines()[1:]
    scored = sum(timing["patches"] for timing in timings if timing["stage"] == "Scoring")
    generator, detector = whole["generator"], whole["detector"]
    # Twelve folds share the paper's generator of lives.
    generators = 1 if generator["shared"] else 1 + 1 / 12
    work = {
        "generator": generators * generator["steps"] * generator["batch_size"],
        "Synthesizing": 2 * whole["synthesis"]["count"],
        "detector": detector["steps"] * detector["batch_size"],
        "Scoring": SCORED_IMAGES * scored / len(scores),
    }
    rows: list[list[object]] = []
    for stage, patches in work.items():
        *_, last = (timing for timing in timings if timing["stage"].endswith(stage))
        rate = last["patches_per_second"]
        rows.append([recipe, stage.lower(), patches, rate, last["warmup_seconds"] + patches / rate])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("overrides", nargs="*")
    extra, device = parser.parse_args().overrides, "cuda" if torch.cuda.is_available() else "cpu"
    with tempfile.TemporaryDirectory() as folder:
        write_random_vgg19(Path(folder) / "vgg19.safetensors")
        paper, fast = (measure(name, device, Path(folder), extra) for name in ("paper", "fast"))
    header = ["recipe", "stage", "patches", "patches a second", "seconds"]
    print(f"Device: {device}. Data: simulated.")
    print(tabulate(paper + fast, header, floatfmt=("", "", ",.0f", ",.1f", ",.0f")))
    slow, quick = (sum(row[-1] for row in rows) for rows in (paper, fast))
    print(f"A fold: {slow:,.0f} s and {quick:,.0f} s, or 1/{slow / quick:.0f}.")


if __name__ == "__main__":
    main()
