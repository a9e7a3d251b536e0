"""umg livdet: the LivDet competition's liveness interface."""

import argparse

from umg.cli.model_options import add_model_options, open_predictor, user_path
from umg.errors import UmgError
from umg.files import write_text


def main(arguments: list[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    run = _for_dataset(options.ndataset, options.runs, "runs")
    if options.sensor:
        options.sensor = _for_dataset(options.ndataset, options.sensor.split(","), "sensors")

    from umg.inference.inputs import read_list
    from umg.inference.outputs import check_output

    captures = read_list(options.inputfile)
    check_output(options.outputfile, [options.inputfile, *(capture.path for capture in captures)])

    from umg.inference.batch import predict_with_progress
    from umg.inference.livdet import liveness

    predictor = open_predictor(user_path(run), options)
    predictions = predict_with_progress(predictor, list(map(predictor.describe, captures)))
    lines = (f"{liveness(one.score, predictor.threshold)}\n" for one in predictions)
    write_text(options.outputfile, "".join(lines))
    return 0


def _for_dataset(number: int, choices: list[str], kind: str) -> str:
    if len(choices) == 1:
        return choices[0]
    if not 1 <= number <= len(choices):
        raise UmgError(
            f"ndataset {number} is out of range: {len(choices)} {kind} are named, "
            f"so give 1 to {len(choices)}."
        )
    return choices[number - 1]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="umg livdet",
        description="Read one image path a line, and write one score a line: 0 to 100, "
        "50 and above live, -1000 for a failure.",
        epilog="Several runs, or --sensor A,B, serve data sets 1, 2 and so on. One serves all.",
    )
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help="a finished run, or one for each data set")
    add("ndataset", type=int, help="the data set's number in the competition, from 1")
    add("inputfile", type=user_path)
    add("outputfile", type=user_path)
    add_model_options(parser)
    return parser
