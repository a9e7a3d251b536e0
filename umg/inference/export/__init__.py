"""A model as one ONNX file."""

import os

# ONNX Runtime reads this when it starts, and otherwise calls home.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
