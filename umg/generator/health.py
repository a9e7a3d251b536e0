"""Stopping a failed generator before a detector trains on its patches."""

import numpy as np
from numpy.typing import NDArray

from umg.errors import UmgError
from umg.prints.orientation import ridge_band
from umg.prints.reading import Grey

MAX_OVERSHOOT = 64  # mean grey levels beyond black or white
MIN_CONTRAST = 0.15  # of the ridges in the fainter of content and style
MIN_CORRELATION = 0.3  # with the content's ridges; unrelated patches give about 0


def check_health(content: Grey, style: Grey, decoded: NDArray[np.float32]) -> None:
    """Raise unless `decoded`, in unclipped grey levels, shows the ridges of `content`."""
    visible = decoded.clip(0, 255)
    if not np.isfinite(decoded).all() or np.abs(decoded - visible).mean() > MAX_OVERSHOOT:
        raise UmgError(
            "The generator diverged: its output lies far outside the grey scale. "
            "Lower generator.learning_rate."
        )
    contents, styles, outputs = (
        np.stack([ridge_band(patch).ravel() for patch in side])
        for side in (content, style, visible)
    )
    fainter = np.minimum(contents.std(1), styles.std(1))
    contrast = np.median(outputs.std(1) / (fainter + 1e-6))
    correlation = np.median(
        (contents * outputs).mean(1) / (contents.std(1) * outputs.std(1) + 1e-6)
    )
    if contrast < MIN_CONTRAST or correlation < MIN_CORRELATION:
        raise UmgError(
            f"The generator collapsed: its patches keep {contrast:.0%} of the ridges' contrast and "
            f"correlate {correlation:.2f} with their content. Raise generator.steps or lower "
            "generator.learning_rate; to try the pipeline anyway, pass synthesis.check=false."
        )
