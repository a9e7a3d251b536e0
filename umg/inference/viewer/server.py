"""A server for this computer alone. An upload lives in memory until it has been answered."""

import logging
import socket
import threading
from collections.abc import Sequence
from typing import Any

from flask import Flask, Response, abort, render_template, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from umg.errors import UmgError
from umg.inference.captures import Capture
from umg.inference.explanation import explain
from umg.inference.predictor import Predictor
from umg.inference.viewer.answers import about_model, about_print

LOOPBACK = "127.0.0.1"
MAX_UPLOAD_MB = 20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def open_server(predictor: Predictor, ports: Sequence[int]) -> BaseWSGIServer:
    """On the first free one of `ports`, where 0 is any."""
    app = create_app(predictor)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    for port in ports:
        try:
            # Left to bind by itself, Werkzeug would exit on a port that is taken.
            with socket.create_server((LOOPBACK, port)) as bound:
                taken = bound.getsockname()[1]
                return make_server(LOOPBACK, taken, app, threaded=True, fd=bound.fileno())
        except (OSError, OverflowError):
            continue
    raise UmgError(f"--port {ports[-1]} is taken or not allowed: choose another, or leave it out.")


def create_app(predictor: Predictor) -> Flask:
    if predictor.model.patcher.points == "xyt":
        raise UmgError(
            "This model reads minutiae from .xyt files, which an upload lacks: "
            "use umg predict --explain DIR."
        )
    sensors = [] if predictor.sensor else list(predictor.model.sensors)
    predictor.describe(Capture(b"", next(iter(sensors), None)))  # refuses a wrong sensor or dpi
    app, one_at_a_time = Flask(__name__), threading.Lock()
    # Checking the host keeps out a site that points its own name at this computer.
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_UPLOAD_MB * 10**6, TRUSTED_HOSTS=[LOOPBACK, "localhost"]
    )

    @app.get("/")
    def page() -> str:
        facts = about_model(predictor) | {"max_upload_mb": MAX_UPLOAD_MB}
        return render_template("page.html", model=facts, sensors=sensors)

    @app.post("/predict")
    def predict() -> dict[str, Any]:
        # A form would be spooled to disk, and any other site could send one.
        if request.mimetype != "application/octet-stream":
            abort(415, "Send the image's bytes as application/octet-stream.")
        capture = Capture(request.get_data(cache=False), request.args.get("sensor"))
        with one_at_a_time:
            return about_print(explain(predictor, predictor.predict(capture)))

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[dict[str, Any], int]:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(UmgError)
    def name_mistake(error: UmgError) -> tuple[dict[str, Any], int]:
        return {"error": str(error)}, 400

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    return app
