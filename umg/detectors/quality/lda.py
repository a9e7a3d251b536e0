"""Two-class LDA with equal priors, and its error on unseen fingers for every subset of features."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Labels = NDArray[np.bool_]  # True for a spoof
Subset = tuple[int, ...]

RIDGE = 1e-9  # of each feature's total scatter; constant and collinear features stay invertible
MIN_PER_CLASS = 2
MAX_FOLDS = 200  # more fingers than this are left out a few at a time


@dataclass(frozen=True)
class Discriminant:
    """The log-odds of a spoof are `weights @ (x - centre)`. Unused features weigh 0."""

    weights: Values
    centre: Values  # half-way between the classes' means

    def contributions(self, features: Values) -> Values:
        return (features - self.centre) * self.weights


@dataclass(frozen=True)
class Trial:
    subset: Subset
    ace: float  # with each finger left out in turn
    separation: float  # the squared Mahalanobis distance between the classes


class Development:
    """A development set, with at least MIN_PER_CLASS of the numbered `groups` in each class."""

    def __init__(self, features: Values, is_spoof: Labels, groups: NDArray[np.int64]) -> None:
        self.is_spoof = is_spoof
        means = np.stack([features[~is_spoof].mean(axis=0), features[is_spoof].mean(axis=0)])
        self.centre = means.mean(axis=0)
        deviation = features.std(axis=0)
        # Scaled up, a constant's rounding errors would pass for a feature.
        varies = deviation > 1e-12 * np.abs(features).max(axis=0)
        self.gain = varies / np.where(varies, deviation, 1)
        self.gap = (means[1] - means[0]) * self.gain
        residuals = (features - means[is_spoof * 1]) * self.gain
        self.scatter = residuals.T @ residuals + RIDGE * len(features) * np.eye(len(self.gap))
        self.counts = np.bincount(is_spoof, minlength=2)

        # What is left of the means and the scatter without each fold.
        self.folds = _folds(groups, is_spoof)
        member = self.folds == np.arange(self.folds.max() + 1)[:, None]
        by_class = np.stack([member & ~is_spoof, member & is_spoof], axis=1)
        left = self.counts - by_class.sum(axis=2)
        shifts = -(by_class @ residuals) / left[..., None]
        own = np.stack([residuals[rows].T @ residuals[rows] for rows in member])
        self.scatters = self.scatter - own - np.einsum("fc,fci,fcj->fij", left, shifts, shifts)
        self.gaps = self.gap + shifts[:, 1] - shifts[:, 0]
        self.freedom = np.maximum(left.sum(axis=1) - 2, 1)
        self.offsets = (features - self.centre) * self.gain - shifts.mean(axis=1)[self.folds]

    def fit(self, subset: Subset) -> Discriminant:
        used, weights = list(subset), np.zeros(len(self.gap))
        weights[used] = np.linalg.solve(self.scatter[np.ix_(used, used)], self.gap[used])
        return Discriminant(weights * self.gain * (len(self.is_spoof) - 2), self.centre)

    def leave_one_out(self, subset: Subset) -> Values:
        """Each sample's log-odds under the LDA of all the other fingers."""
        used = list(subset)
        solved = np.linalg.solve(self.scatters[:, used][:, :, used], self.gaps[:, used, None])
        weights = solved[..., 0] * self.freedom[:, None]
        return np.einsum("ij,ij->i", self.offsets[:, used], weights[self.folds])

    def trial(self, subset: Subset) -> Trial:
        log_odds, used = self.leave_one_out(subset), list(subset)
        solved = np.linalg.solve(self.scatter[np.ix_(used, used)], self.gap[used])
        separation = float(self.gap[used] @ solved) * (len(log_odds) - 2)
        wrong = np.bincount(self.is_spoof[(log_odds >= 0) != self.is_spoof], minlength=2)
        # In whole numbers up to the last step, so that equal errors tie exactly.
        return Trial(
            subset, float(wrong @ self.counts[::-1] / (2 * self.counts.prod())), separation
        )

    def search(self) -> list[Trial]:
        """Every subset, best first. Ties go to fewer features, then to the wider separation."""
        features = range(len(self.gap))
        trials = (self.trial(s) for size in features for s in combinations(features, size + 1))
        return sorted(trials, key=lambda one: (one.ace, len(one.subset), -one.separation))


def _folds(groups: NDArray[np.int64], is_spoof: Labels) -> NDArray[np.int64]:
    """Groups are dealt out in order of their classes, so that no fold holds a whole class."""
    groups = np.unique(groups, return_inverse=True)[1]
    spoof_share = np.bincount(groups, is_spoof) / np.bincount(groups)
    return np.argsort(np.argsort(spoof_share, kind="stable"))[groups] % MAX_FOLDS


def spoofness(log_odds: Values) -> Values:
    """The posterior's value and slope at 0.5, with tails too slow to round to 0 or 1 and tie."""
    return 0.5 + 0.5 * log_odds / (2 + np.abs(log_odds))
