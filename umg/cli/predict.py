"""umg predict: score new images."""

import argparse
import csv
import io
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from umg.cli.model_options import RUN_HELP, add_model_options, open_predictor, user_path
from umg.errors import UmgError
from umg.files import escape_cell, write_csv

if TYPE_CHECKING:
    from umg.inference.predictor import Prediction

COLUMNS = ("path", "score", "decision")
DETAILS = ("partial_spoof", "region_score", "patches", "reason")


def main(arguments: list[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)

    from umg.inference.inputs import gather
    from umg.inference.outputs import check_output

    captures = gather(options.inputs)
    if options.output:
        check_output(options.output, [*options.inputs, *(capture.path for capture in captures)])
    if options.explain:
        _check_folder(options.explain)

    from umg.inference.batch import predict_with_progress, with_pictures

    predictor = open_predictor(options.run, options)
    # A sensor that the model cannot serve stops the command now, not half-way.
    predictions = predict_with_progress(predictor, list(map(predictor.describe, captures)))
    if options.explain:
        predictions = with_pictures(predictor, predictions, options.explain)
    header = COLUMNS + DETAILS * options.details
    rows = (_row(prediction)[: len(header)] for prediction in predictions)
    if options.output:
        write_csv(options.output, header, rows)
    else:
        _print_csv(header, rows)
    return 0


def _row(one: "Prediction") -> tuple[object, ...]:
    details = (str(one.partial_spoof).lower(), one.region_score, len(one.poses), one.reason)
    return (str(one.path), one.score, one.decision, *details)


def _print_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # as in the file
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(escape_cell, row) for row in rows)


def _check_folder(folder: Path) -> None:
    from umg.inference.outputs import check_outside_runs

    check_outside_runs(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UmgError(f"--explain {folder} is in use: name a new or empty folder.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="umg predict",
        description="Write path,score,decision for each image. A score is spoofness in [0, 1]; "
        "the decision is live, spoof, no_fingerprint or unreadable.",
    )
    add = parser.add_argument
    add("run", type=user_path, metavar="RUN", help=RUN_HELP)
    add(
        "inputs",
        nargs="+",
        type=user_path,
        metavar="IMAGE_OR_DIR",
        help="images, folders, or lists of paths (.txt, or .csv with a path column)",
    )
    add("-o", "--output", type=user_path, metavar="CSV", help="default: standard output")
    add("--details", action="store_true", help=f"add the columns {', '.join(DETAILS)}")
    add("--explain", type=user_path, metavar="DIR", help="draw the reasons for each score there")
    add_model_options(parser)
    return parser
