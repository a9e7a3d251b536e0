"""A spoof that covers part of a finger, which the mean over all patches would hide."""

import numpy as np

from umg.detectors.held_out import Values
from umg.detectors.saved import Model
from umg.prints.patches import Poses

REGION = 3  # patches: one, and its nearest neighbours
FLAGGED_LIVES = 0.05  # at most this share of the held-out lives


def worst_region(poses: Poses, patch_scores: Values) -> float | None:
    """The highest mean over neighbouring patches. None if one region is the whole print."""
    if len(poses) <= REGION:
        return None
    distances = np.linalg.norm(poses[:, None, :2] - poses[:, :2], axis=2)
    regions = np.argsort(distances, axis=1, kind="stable")[:, :REGION]
    return float(patch_scores[regions].mean(axis=1).max())


def region_floor(model: Model) -> float:
    """The score that lives' regions rarely reach: a region is noisier than a whole print.

    Held-out patches have no places, so each live's worst patches stand in for its worst region.
    """
    held_out = model.held_out
    if held_out is None or not held_out.patches.size:
        return 0.0
    if not (lives := held_out.is_live_of_sensor).any():
        return 0.0
    worst = -np.sort(-held_out.patches[lives], axis=1)[:, :REGION]
    floor = np.quantile(np.nanmean(worst, axis=1), [1 - FLAGGED_LIVES], method="higher")
    return float(model.calibrated(floor)[0])
