"""Every error rate, in float64. A score is spoofness, and score >= threshold means spoof."""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from umg.errors import UmgError

THRESHOLD = 0.5

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Roc:
    """The rates at every threshold that changes them, from the highest (nothing is a spoof)."""

    thresholds: Floats
    fdr: Floats
    tdr: Floats


class Ranking:
    """One class's scores in rising order. In a resample, each counts any number of times."""

    def __init__(self, scores: ArrayLike, name: str) -> None:
        self.scores = np.sort(np.asarray(scores, np.float64))
        if len(self.scores) == 0:
            raise UmgError(f"There are no {name} scores: error rates need both classes.")
        if np.isnan(self.scores[-1]):
            raise UmgError(f"{np.isnan(self.scores).sum()} {name} scores are NaN.")
        self.before: Counts = np.arange(len(self.scores) + 1)
        self.count = len(self.scores)

    def repeated(self, times: Counts) -> Self:
        other = copy.copy(self)
        other.before = np.zeros_like(self.before)
        times.cumsum(out=other.before[1:])
        other.count = int(other.before[-1])
        return other

    def below(self, threshold: float) -> int:
        return int(self.before[self.scores.searchsorted(threshold)])

    def nth(self, rank: int) -> float:
        """The score with `rank` others before it."""
        return float(self.scores[self.before.searchsorted(rank, "right") - 1])


class Trials:
    """The scores of lives and of spoofs."""

    def __init__(self, lives: ArrayLike | Ranking, spoofs: ArrayLike | Ranking) -> None:
        self.lives = lives if isinstance(lives, Ranking) else Ranking(lives, "live")
        self.spoofs = spoofs if isinstance(spoofs, Ranking) else Ranking(spoofs, "spoof")

    def resampled(self, lives: Counts, spoofs: Counts) -> "Trials":
        """Each score, in rising order, repeated so many times. Nothing is sorted again."""
        other = Trials(self.lives.repeated(lives), self.spoofs.repeated(spoofs))
        other._steps = self._steps
        return other

    def ffr(self, threshold: float) -> float:
        """Lives called spoof. Also known as FDR and BPCER."""
        return (self.lives.count - self.lives.below(threshold)) / self.lives.count

    def flr(self, threshold: float) -> float:
        """Spoofs called live. Also known as pooled APCER, and as 1 - TDR."""
        return self.spoofs.below(threshold) / self.spoofs.count

    def tdr(self, threshold: float) -> float:
        return (self.spoofs.count - self.spoofs.below(threshold)) / self.spoofs.count

    def ace(self, threshold: float) -> float:
        return (self.flr(threshold) + self.ffr(threshold)) / 2

    def accuracy(self, threshold: float) -> float:
        wrong = self.ffr(threshold) * self.lives.count + self.flr(threshold) * self.spoofs.count
        return 1 - wrong / (self.lives.count + self.spoofs.count)

    def threshold_at_fdr(self, fdr: float) -> float:
        """The lowest threshold that calls at most this share of the lives spoof."""
        passed = self.lives.count - allowed_errors(fdr, self.lives.count)
        return math.nextafter(self.lives.nth(passed - 1), math.inf) if passed > 0 else -math.inf

    def threshold_at_flr(self, flr: float) -> float:
        """Just above the last spoof that may be called live at this rate, as in bob.pad."""
        allowed = allowed_errors(flr, self.spoofs.count)
        if allowed >= self.spoofs.count:
            return math.inf
        caught = self.spoofs.nth(allowed)
        missed = self.spoofs.below(caught)  # fewer than allowed, if scores tie
        return math.nextafter(self.spoofs.nth(missed - 1), math.inf) if missed else caught

    def tdr_at_fdr(self, fdr: float) -> float:
        """The paper's measure. Its threshold comes from these very lives."""
        return self.tdr(self.threshold_at_fdr(fdr))

    def resolves(self, fdr: float) -> bool:
        """Whether there are enough lives for this FDR to differ from zero."""
        return allowed_errors(fdr, self.lives.count) > 0

    @cached_property
    def roc(self) -> Roc:
        thresholds, *places = self._steps
        fdr, tdr = (
            (side.count - side.before[at]) / side.count
            for side, at in zip((self.lives, self.spoofs), places, strict=True)
        )
        return Roc(thresholds, fdr, tdr)

    def eer(self) -> float:
        """Where the ROC, with straight lines between its points, has FLR = FFR."""
        return float(np.interp(1, self.roc.fdr + self.roc.tdr, self.roc.fdr))

    def eer_threshold(self) -> float:
        """Midway between the two scores at which FLR and FFR are closest."""
        at = 1 + np.abs(self.roc.fdr + self.roc.tdr - 1)[1:].argmin()
        neighbours = self.roc.thresholds[at : at + 2]
        middle = float(neighbours.mean())
        return middle if middle > neighbours[-1] else float(neighbours[0])

    def auc(self) -> float:
        return float(np.trapezoid(self.roc.tdr, self.roc.fdr))

    @cached_property
    def _steps(self) -> tuple[Floats, Counts, Counts]:
        """The ROC's thresholds, and where each falls among the lives and among the spoofs."""
        sides = self.lives.scores, self.spoofs.scores
        distinct = np.unique(np.concatenate(sides))
        lives, spoofs = (np.r_[len(x), x.searchsorted(distinct)[::-1]] for x in sides)
        return np.r_[np.inf, distinct[::-1]], lives, spoofs


def allowed_errors(rate: float, count: int) -> int:
    return math.floor(rate * count + 1e-9)  # 0.29 * 100 is just under 29 in binary


def mean_and_deviation(values: ArrayLike, weights: ArrayLike | None = None) -> tuple[float, float]:
    """The sample deviation (NaN for one value), or with weights the population one."""
    x = np.asarray(values, np.float64)
    if weights is None:
        return float(x.mean()), float(x.std(ddof=1)) if len(x) > 1 else math.nan
    w = np.asarray(weights, np.float64)
    mean = np.average(x, weights=w)
    return float(mean), float(np.sqrt(np.average((x - mean) ** 2, weights=w)))
