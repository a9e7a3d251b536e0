"""Moving a detector's scores so that 0.5 is a sound threshold. Their order never changes."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import optimize, special, stats

from umg.detectors.held_out import Flags, HeldOut, Values
from umg.support.settings import Settings

SLOPES = (0.05, 20.0)
MAX_LOGIT = 36.0  # beyond it, float64 cannot tell a score from 1
MIN_LIVES = 5
FEWEST_REJECTED = 0.01  # of the sensor's lives
MOST_REJECTED = 0.2


class Calibration(Settings):
    """A straight line between logits."""

    slope: Annotated[float, Field(gt=0)]
    centre: float  # the detector's logit that becomes 0.5

    def __call__(self, scores: Values) -> Values:
        return special.expit(self.slope * (_logits(scores) - self.centre))


def fit_calibration(held_out: HeldOut) -> Calibration | None:
    """Platt scaling on validation, with its threshold kept near the lives. None with too few.

    Validation shows what lives look like, but only the spoofs that are known. So an empty gap
    between the classes goes to the spoofs. On a new sensor all scores shift, which its lives show.
    """
    validation = ~held_out.on_target
    is_spoof, lives = held_out.is_spoof[validation], _logits(held_out.lives_of_sensor)
    if len(set(is_spoof)) < 2 or len(lives) < MIN_LIVES or np.ptp(lives) == 0:
        return None
    slope, centre = _platt(_logits(held_out.images[validation]), is_spoof)
    # A prediction bound, which widens when the lives are few.
    reach = stats.t.isf(FEWEST_REJECTED, len(lives) - 1) * np.sqrt(1 + 1 / len(lives))
    highest = max(lives.mean() + reach * lives.std(ddof=1), np.quantile(lives, 1 - FEWEST_REJECTED))
    lowest = np.nextafter(np.quantile(lives, 1 - MOST_REJECTED), np.inf)
    return Calibration(slope=slope, centre=max(min(centre, highest), lowest))


def _platt(logits: Values, is_spoof: Flags) -> tuple[float, float]:
    """With balanced classes. Soft targets keep the slope finite where they are separated."""
    counts = np.where(is_spoof, is_spoof.sum(), (~is_spoof).sum())
    doubt = 1 / (len(logits) / 2 + 2)
    targets = np.where(is_spoof, 1 - doubt, doubt)

    def loss_and_gradient(line: Values) -> tuple[float, Values]:
        moved = line[0] * (logits - line[1])
        errors = (special.expit(moved) - targets) / counts
        loss = (np.logaddexp(0, moved) - targets * moved) @ (1 / counts)
        return loss, np.array([errors @ (logits - line[1]), -line[0] * errors.sum()])

    start = (1.0, (logits[is_spoof].mean() + logits[~is_spoof].mean()) / 2)
    bounds = [SLOPES, (logits.min(), logits.max())]
    slope, centre = optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds).x
    return float(slope), float(centre)


def _logits(scores: Values) -> Values:
    return np.clip(special.logit(scores), -MAX_LOGIT, MAX_LOGIT)
