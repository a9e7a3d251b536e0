"""Scores on the scale of the LivDet competition."""

import math
from pathlib import Path

FAILURE = -1000
SCORES = {str(score).encode() for score in (FAILURE, *range(101))}


def liveness(score: float | None, threshold: float) -> int:
    """From 0 to 100, rounded down. The threshold moves to 50, so 50 and above is exactly `live`."""
    if score is None:
        return FAILURE
    if score < threshold:
        return math.floor(100 - 50 * (score / threshold))
    return min(49, math.floor(50 * (1 - score) / (1 - threshold))) if score < 1 else 0


def holds_scores(file: Path) -> bool:
    """Whether each line is such a score. Lines of 0 and 1 alone are more likely labels."""
    found = set()
    with file.open("rb") as lines:
        while line := lines.readline(100):
            if (score := line.strip()) not in SCORES:
                return False
            found.add(score)
    return found != {b"0", b"1"}
