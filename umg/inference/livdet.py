"""Scores on the scale of the LivDet competition."""

import math

FAILURE = -1000


def liveness(score: float | None, threshold: float) -> int:
    """From 0 to 100, rounded down. The threshold moves to 50, so 50 and above is exactly `live`."""
    if score is None:
        return FAILURE
    if score < threshold:
        return math.floor(100 - 50 * (score / threshold))
    return min(49, math.floor(50 * (1 - score) / (1 - threshold))) if score < 1 else 0
