"""umg predict: score new images."""

import argparse
import csv
import io
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from umg.cli.model_options import RUN_HELP, add_model_options, open_predictor, user_path
from umg.files import escape_cell, output_path, write_csv

if TYPE_CHECKING:
    from umg.inference.predictor import Prediction

COLUMNS = ("path", "score", "decision")
DETAILS = ("partial_spoof", "region_score", "patches", "reason")


def main(arguments: list[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)

    from umg.inference.inputs import gather
    from umg.inference.outputs import check_output, check_pictures, is_table, model_files

    captures = gather(options.inputs)
    inputs = [*model_files(options.run), *options.inputs, *(capture.path for capture in captures)]
    if options.output:
        check_output(options.output, inputs, partial(is_table, COLUMNS, DETAILS), options.force)
    if options.explain:
        check_pictures(options.explain, inputs, options.force)

    from umg.inference.batch import predict_with_progress, with_pictures

    predictor = open_predictor(options.run, options)
    # A sensor that the model cannot serve stops the command now, not half-way.
    predictions = predict_with_progress(predictor, list(map(predictor.describe, captures)))
    if options.explain:
        predictions = with_pictures(predictor, predictions, options.explain)
    header = COLUMNS + DETAILS * options.details
    rows = (_row(prediction)[: len(header)] for prediction in predictions)
    if options.output:
        with output_path(options.output) as draft:
            write_csv(draft, header, rows)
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="umg predict",
        description="Write path,score,decision for each image. A score is spoofness in [0, 1]; "
        "the decision is live, spoof, unfamiliar, no_fingerprint or unreadable.",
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
    add("--force", action="store_true", help="replace other files than earlier predictions")
    add_model_options(parser)
    return parser
