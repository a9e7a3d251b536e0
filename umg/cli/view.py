"""umg view: try a model on a local page."""

import argparse
import webbrowser

from umg.cli.model_options import RUN_HELP, add_model_options, open_predictor, user_path

USUAL_PORT = 8765


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)

    from umg.inference.viewer.server import open_server

    predictor = open_predictor(options.run, options)
    server = open_server(predictor, [USUAL_PORT, 0] if options.port is None else [options.port])
    address = f"http://{server.host}:{server.port}/"
    print(f"Open {address} on this computer. Ctrl+C stops it.", flush=True)
    if options.open:
        webbrowser.open(address)
    server.serve_forever()
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="umg view",
        description="Serve a page on 127.0.0.1 that shows each dropped print's decision and heat "
        "map. It sends nothing anywhere and keeps no upload.",
    )
    add = parser.add_argument
    add("run", type=user_path, metavar="RUN", help=RUN_HELP)
    add("--port", type=int, help=f"default: {USUAL_PORT}, or any free one if that is taken")
    add("--open", action="store_true", help="open the page in a browser")
    add_model_options(parser)
    return parser
