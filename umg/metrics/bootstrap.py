"""Confidence intervals, by drawing subjects with replacement.

Each resample draws the subjects once for a whole grid. Its arms, seeds and folds therefore stay
paired: a difference or a mean can be taken resample by resample.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from umg.data.samples import LABELS
from umg.metrics.rates import Counts, Floats, Trials
from umg.metrics.results import INCOMPLETE, Grid
from umg.metrics.scores import ScoreTable
from umg.parallel import progress

LEVEL = 0.95
MOST_RESAMPLES, FEWEST_RESAMPLES = 1000, 200
SCORE_BUDGET = 2 * 10**8  # scores times resamples; larger inputs get fewer resamples
TDR, ACE, EER = range(3)
NOT_PAIRED = "not paired"


@dataclass(frozen=True)
class Estimate:
    """TDR, ACE and EER as measured, and in each resample (NaN where it lacks a class)."""

    value: Floats
    resamples: Floats

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resamples - other.resamples)

    def interval(self, measure: int) -> tuple[float, float] | None:
        values = self.resamples[:, measure]
        values = values[~np.isnan(values)]
        if 2 * len(values) < len(self.resamples):
            return None
        low, high = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        return float(low), float(high)


@dataclass(frozen=True, eq=False)
class _Test:
    trials: Trials
    threshold: float
    lives: Counts  # the subject of each score, in the scores' rising order
    spoofs: Counts

    def rates(self, drawn: Counts, fdr: float) -> tuple[float, float, float]:
        trials = self.trials.resampled(drawn[self.lives], drawn[self.spoofs])
        if not (trials.lives.count and trials.spoofs.count):
            return np.nan, np.nan, np.nan
        return trials.tdr_at_fdr(fdr), trials.ace(self.threshold), trials.eer()


class Bootstrap:
    def __init__(self, grid: Grid, seed: int = 0) -> None:
        self.grid, self.seed = grid, seed
        self.with_subjects = self.without_subjects = False
        self._units: dict[Hashable, int] = defaultdict(itertools.count().__next__)
        self._tests = {
            (row, arm): [
                self._prepare(table, trials, result.measures["threshold"])
                for result in grid.select(row, arm)
                for table, trials in zip(result.tests, result.trials, strict=True)
            ]
            for row in grid.rows
            for arm in grid.arms
        }
        tests = [test for cell in self._tests.values() for test in cell]
        scores = sum(len(test.lives) + len(test.spoofs) for test in tests)
        self.count = min(MOST_RESAMPLES, max(FEWEST_RESAMPLES, SCORE_BUDGET // max(scores, 1)))
        self._resamples = self._resample(tests) if tests else {}

    def estimate(self, row: str | None, arm: str) -> Estimate | str:
        """A row's rates, averaged over seeds, or with None the rows' mean; else why not."""
        values = []
        for measure in (self.grid.tdr, "ace", "eer"):
            if isinstance(found := self.grid.values(row, arm, measure), str):
                return INCOMPLETE if row is None else found
            values.append(found)
        if row is not None:
            return Estimate(np.array([fmean(one) for one in values]), self._resampled(row, arm))
        resamples = [self._resampled(name, arm) for name in self.grid.rows]
        weights = self.grid.weights(arm)
        return Estimate(
            np.average(np.transpose(values), axis=0, weights=weights),
            np.average(resamples, axis=0, weights=weights),
        )

    def difference(self, row: str | None, arm: str, baseline: str) -> Estimate | str:
        ours, theirs = self.estimate(row, arm), self.estimate(row, baseline)
        if isinstance(ours, str) or isinstance(theirs, str):
            return ours if isinstance(ours, str) else str(theirs)
        rows = self.grid.rows if row is None else [row]
        paired = all(self._subjects(name, arm) == self._subjects(name, baseline) for name in rows)
        return ours - theirs if paired else NOT_PAIRED

    def _resampled(self, row: str, arm: str) -> Floats:
        resamples = [self._resamples[test] for test in self._tests[row, arm]]
        return np.mean(resamples, axis=0) if resamples else np.full((self.count, 3), np.nan)

    def _subjects(self, row: str, arm: str) -> set[tuple[bytes, bytes]]:
        return {
            (np.unique(test.lives).tobytes(), np.unique(test.spoofs).tobytes())
            for test in self._tests[row, arm]
        }

    def _prepare(self, table: ScoreTable, trials: Trials, threshold: float) -> _Test:
        named = table.subject != ""
        self.with_subjects |= bool(named.any())
        self.without_subjects |= not named.all()
        keys = enumerate(zip(table.subject, table.path, strict=True))
        # Rows with no name cannot be matched with another file's, whatever their order.
        units = np.array(
            [self._units[who or (path or (id(table), row),)] for row, (who, path) in keys]
        )
        lives, spoofs = (
            units[rows][table.score[rows].argsort()] for rows in map(table.scored, LABELS)
        )
        return _Test(trials, threshold, lives, spoofs)

    def _resample(self, tests: list[_Test]) -> dict[_Test, Floats]:
        # Subjects with lives are drawn apart from those with spoofs alone, so that their number,
        # which decides the threshold at an FDR, is the same in every resample.
        has_lives = np.zeros(len(self._units), bool)
        for test in tests:
            has_lives[test.lives] = True
        strata = [members for x in (has_lives, ~has_lives) if len(members := np.flatnonzero(x))]
        # One subject would give an interval of no width.
        varied = [test for test in tests if np.ptp(test.lives) and np.ptp(test.spoofs)]
        rates = {test: np.full((self.count, 3), np.nan) for test in tests}
        rng, drawn = np.random.default_rng(self.seed), np.zeros(len(has_lives), np.int64)
        for number in progress("Resampling", self.count, "draw", range(self.count)):
            for members in strata:
                size = len(members)
                drawn[members] = np.bincount(rng.integers(size, size=size), minlength=size)
            for test in varied:
                rates[test][number] = test.rates(drawn, self.grid.fdr)
        return rates
