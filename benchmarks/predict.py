"""Every figure of docs/predict.md and docs/export.md.

usage: OMP_NUM_THREADS=1 python benchmarks/predict.py PRINTS RUN... [--dpi FOLDER=DPI ...]

PRINTS holds a folder of real prints for each sensor. Each RUN is a patch CNN whose images still
exist. The first, which should be a grid model, also serves the parts `partial` and `stream`.
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnx
import psutil
import timm
import torch
import torch.nn.functional as F
from tabulate import tabulate

from umg.api import Capture, Prediction, Predictor, Run, read_image
from umg.data.readers.files import find_images
from umg.inference.export.decision import DECISIONS
from umg.inference.export.running import Exported
from umg.inference.export.writing import export_onnx
from umg.metrics.rates import Trials
from umg.prints.minutiae import mindtct
from umg.prints.patches import cut_patches
from umg.training.allocator import reuse_freed_memory

LOW_LATENCY = 5
COUNTS = (1, 3, LOW_LATENCY, 8, None)
TIMED = 8  # prints of each sensor
STREAMS = (1000, 10_000)

Sensors = dict[str, list[Capture]]


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[object]], form=".2f") -> None:
    print(f"\n{title}\n{tabulate(rows, header, 'github', floatfmt=form)}", flush=True)


def exported(predictor: Predictor, int8: bool = False) -> tuple[Exported, str]:
    with tempfile.TemporaryDirectory() as scratch:
        report = export_onnx(predictor, file := Path(scratch, "model.onnx"), int8)
        return Exported(onnx.load(file)), report


def milliseconds(work: Callable[..., object], images: Sequence[object]) -> float:
    """CPU time for one image."""
    work(images[0])
    start = time.process_time()
    for image in images:
        work(image)
    return 1000 * (time.process_time() - start) / len(images)


@torch.inference_mode()
def published_method(network: torch.nn.Module, capture: Capture) -> torch.Tensor:
    """MINDTCT, then every minutia through MobileNet-v1 at 224 pixels in eager float32."""
    image = read_image(capture.path)
    patches = torch.from_numpy(cut_patches(image, mindtct(image, capture.dpi)[:, :3]))
    grey = F.interpolate(patches[:, None] / 255, 224, mode="bilinear")
    return network(grey.expand(-1, 3, -1, -1).contiguous()).softmax(1).mean(0)


def latency(runs: Sequence[Path], sensors: Sensors) -> None:
    timed = [captures[:: -(-len(captures) // TIMED)] for captures in sensors.values()]
    baseline = partial(published_method, timm.create_model("mobilenetv1_100", num_classes=2).eval())
    times = {"Baseline": [milliseconds(baseline, captures) for captures in timed]}
    reuse_freed_memory()  # as every command does
    works = {"Baseline, with umg's allocator setting": baseline}
    for run, count in itertools.product(runs, (None, LOW_LATENCY)):
        works[f"{run.name}, {count or 'all'} patches"] = Predictor(
            run, patches=count, device="cpu"
        ).predict
    times |= {name: [milliseconds(work, some) for some in timed] for name, work in works.items()}
    plain, tuned = np.array(list(times.values())[:2])
    rows = [
        [name, *ms, np.mean(ms), (plain / ms).min(), (tuned / ms).min()]
        for name, ms in times.items()
    ]
    header = ["CPU ms", *sensors, "Mean", "Least speed-up", "Over the second row"]
    show("Latency on real prints, one image at a time", header, rows, ".1f")


def error(runs: Sequence[Path], sensors: Sensors) -> None:
    """A validation image's score sets the threshold, and a test image's only measures it."""
    rows = []
    for run, count in itertools.product(runs, COUNTS):
        test, predictor = Run(run).scores.part("test"), Predictor(run, patches=count)
        test = test[test.status == "ok"]
        scores = np.array([one.score for one in predictor.predict_all(test.path)])
        trials, at = Trials(scores[test.label == "live"], scores[test.label == "spoof"]), 0.5
        rates = 100 * np.array([trials.ace(at), trials.ffr(at), trials.flr(at), trials.eer()])
        held = predictor.model.held_out
        known = 100 * Trials(held.images[~held.is_spoof], held.images[held.is_spoof]).eer()
        sizes = trials.lives.count, trials.spoofs.count
        rows.append([run.name, count or "all", *sizes, *rates, known])
        if count is None:
            print(f"{run.name}: at most {np.abs(scores - test.score).max():.1e} from scores.csv")
    header = ["Run", "Patches", "Lives", "Spoofs", "ACE %", "FFR %", "FLR %", "EER %"]
    header.append("Validation EER %")
    show(f"Error on test images. Data: {predictor.model.origin}", header, rows)


def spliced(live: np.ndarray, spoof: np.ndarray, share: float) -> np.ndarray:
    """The top of a live print, replaced by that of a spoof."""
    rows = np.arange(len(live))[:, None] < share * len(live)
    return np.where(rows, cv2.resize(spoof, live.shape[::-1]), live)


def partial_spoofs(runs: Sequence[Path], sensors: Sensors) -> None:
    test, predictor, rows = Run(runs[0]).scores.part("test"), Predictor(runs[0]), []
    lives, spoofs = (
        [read_image(Path(path)) for path in test.path[test.scored(label)]]
        for label in ("live", "spoof")
    )
    for share in (0, 0.25, 1 / 3, 0.5):
        images = map(partial(spliced, share=share), lives, itertools.cycle(spoofs))
        found = [(one.decision, one.partial_spoof) for one in predictor.predict_all(images)]
        passed = [flag for decision, flag in found if decision == "live"]
        rows.append([f"{share:.0%}", len(found), len(passed), sum(passed)])
    header = ["Height spoofed", "Images", "Called live", "Of those, flagged"]
    show(f"Partial spoofs. Data: {predictor.model.origin}", header, rows)


def compared(graph: Exported, one: Prediction) -> tuple[bool, bool, float]:
    """Whether the decision and the patches are the same, and how far the scores are apart."""
    given = one.item.pixels[None] if graph.input == "images" else one.patches
    score, decision, _, *places = graph.session.run(None, {graph.input: given})
    centres = sorted((one.poses[:, 1::-1] + 0.5).tolist())
    same = all(sorted(found[:, 1:].tolist()) == centres for found in places)
    gap = abs(score[0] - (1.0 if one.score is None else one.score))
    return DECISIONS[decision[0]] == one.decision, same, gap


def agreement(runs: Sequence[Path], sensors: Sensors) -> None:
    rows = []
    for run in runs:
        graphs: dict[int, Exported] = {}
        for name, captures in sensors.items():
            predictor = Predictor(run, dpi=(dpi := captures[0].dpi), device="cpu")
            graphs[dpi] = graphs.get(dpi) or exported(predictor)[0]
            found = [compared(graphs[dpi], one) for one in predictor.predict_all(captures)]
            decisions, patches, gaps = zip(*found, strict=True)
            rows.append([run.name, name, len(found), sum(decisions), sum(patches), max(gaps)])
    header = ["Run", "Sensor", "Prints", "Same decision", "Same patches", "Largest difference"]
    show("ONNX Runtime against umg predict, on real prints", header, rows, ".1e")


def quantised(runs: Sequence[Path], sensors: Sensors) -> None:
    captures = [one for some in sensors.values() for one in some[:TIMED] if one.dpi == 500]
    for run, int8 in itertools.product(runs, (False, True)):
        predictor = Predictor(run, device="cpu")
        graph, report = exported(predictor, int8)
        cut = list(predictor.predict_all(captures))
        print(f"\n{run.name}, {'int8' if int8 else 'float32'}\n{report}")
        print(
            f"{milliseconds(partial(compared, graph), cut):.1f} CPU ms for a real print", flush=True
        )


def peak_memory(command: Sequence[object]) -> int:
    child, sizes = psutil.Popen(command), []
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            sizes.append(sum(one.memory_info().rss for one in (child, *child.children(True))))
        time.sleep(0.5)
    # It must last two samples: a worker that is just starting counts its parent's memory again.
    return max(map(min, itertools.pairwise(sizes)))


def stream(runs: Sequence[Path], sensors: Sensors) -> None:
    files = [str(one.path.absolute()) for captures in sensors.values() for one in captures]
    rows = []
    for count in STREAMS:
        with tempfile.TemporaryDirectory() as scratch:
            listed, scores = Path(scratch, "list.txt"), Path(scratch, "scores.csv")
            listed.write_text("\n".join(itertools.islice(itertools.cycle(files), count)), "utf-8")
            command = [Path(sys.executable).with_name("umg"), "predict", runs[0], listed]
            start = time.perf_counter()
            peak = peak_memory([*command, "-o", scores, f"--patches={LOW_LATENCY}"])
            assert len(scores.read_bytes().splitlines()) == count + 1
        rows.append([count, time.perf_counter() - start, peak / 2**20])
    header = ["Images", "Seconds", "Peak MiB, workers included"]
    show(f"umg predict --patches {LOW_LATENCY}, on real prints repeated", header, rows, ".0f")


PARTS = {
    "latency": latency,
    "error": error,
    "partial": partial_spoofs,
    "onnx": agreement,
    "int8": quantised,
    "stream": stream,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prints", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--dpi", nargs="+", default=[], metavar="FOLDER=DPI", help="default: 500")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    dpi = dict(pair.split("=", 1) for pair in options.dpi)
    sensors = {
        folder.name: [Capture(file, dpi=int(dpi.get(folder.name, 500))) for file in files]
        for folder in sorted(filter(Path.is_dir, options.prints.iterdir()))
        if (files := find_images(folder))
    }
    for name, part in PARTS.items():
        if name in options.parts:
            part(options.runs, sensors)


if __name__ == "__main__":
    main()
