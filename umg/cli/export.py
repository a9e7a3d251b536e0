"""umg export: a model as one ONNX file."""

import argparse

from umg.cli.model_options import RUN_HELP, add_model_options, open_predictor, user_path


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)

    from umg.inference.export.writing import export_onnx

    predictor = open_predictor(options.run, options)
    print(export_onnx(predictor, options.output, options.int8, options.data, options.force))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="umg export",
        description="Write a model as ONNX, with its preprocessing and threshold. "
        "Style and grid models take whole images; any other takes one print's patches.",
    )
    add = parser.add_argument
    add("run", type=user_path, metavar="RUN", help=RUN_HELP)
    add("-o", "--output", type=user_path, default="model.onnx", help="default: model.onnx")
    add("--force", action="store_true", help="replace another file than an earlier export")
    add("--int8", action="store_true", help="quantise, and print the change in error")
    add(
        "--data",
        type=user_path,
        metavar="CSV",
        help="path,label,split of the images for --int8 (default: the run's split.csv)",
    )
    add_model_options(parser, device=False)
    return parser
