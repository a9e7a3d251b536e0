"""What a file's numbers mean: which way they point, and which of them are no scores."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from umg.errors import UmgError
from umg.metrics.scores import ScoreTable

Direction = Literal["spoof", "live"]  # what a higher score means

LIVDET_FAILURE, LIVDET_THRESHOLD = -1000, 50
OTHER_FAILURES = (-1, -99, -999, -9999)
CLEAR_MARGIN = 0.1  # an AUC this far from 0.5 shows which way the scores point


@dataclass(frozen=True)
class Form:
    """A kind of score file whose direction is defined."""

    name: str
    higher: Direction
    certain: bool = False  # others may have written their own scores in the same columns


RUN = Form("umg's own files", "spoof", certain=True)
OURS = Form("umg's own files", "spoof")
BOB = Form("bob.pad", "live")
LIVDET = Form("LivDet", "live")


def mark_failures(table: ScoreTable) -> int:
    """Turn LivDet's -1000 into non-responses, and count them."""
    known = table.score[~np.isnan(table.score)]
    lowest = known.min(initial=0)
    others = known[known > lowest]
    if lowest in OTHER_FAILURES and len(np.unique(others)) > 2 and others.min() >= 0:
        raise UmgError(
            f"{lowest:g} is the only score below 0, and looks like a code for a failure: write "
            f"{LIVDET_FAILURE} for those images, or give them the status unreadable."
        )
    if lowest != LIVDET_FAILURE or others.min(initial=0) < LIVDET_FAILURE / 2:
        return 0
    failed = table.score == LIVDET_FAILURE
    table.score[failed], table.status[failed] = np.nan, "unreadable"
    return int(failed.sum())


def lies_within(table: ScoreTable, highest: float) -> bool:
    return bool(np.nanmin(table.score) >= 0 and np.nanmax(table.score) <= highest)


def find_direction(
    table: ScoreTable, form: Form | None, stated: Direction | None, shared: bool
) -> tuple[Direction, str]:
    """What a higher score means, and a note that says why.

    A `shared` statement was made for several files at once, so it may not be meant for this one.
    """
    auc = table.part("test").trials().auc()
    seen: Direction = "spoof" if auc >= 0.5 else "live"
    is_clear = abs(auc - 0.5) > CLEAR_MARGIN

    def because(direction: Direction, why: str) -> tuple[Direction, str]:
        doubt = "" if seen == direction else " Read so, the scores are worse than chance."
        return direction, f"A higher score means {direction}, {why}.{doubt}"

    if form and (form.certain or seen == form.higher):
        if stated not in (None, form.higher) and not shared:
            raise UmgError(
                f"a higher score means {form.higher}, as in {form.name}, and --higher {stated} "
                "would invert it: leave that out."
            )
        return because(form.higher, f"as in {form.name}")
    if stated and not shared:
        return because(stated, "as stated")
    if form and not is_clear:
        return because(form.higher, f"as in {form.name}")
    if stated == seen:
        return because(seen, "as stated")
    if not form and lies_within(table, 1) and seen == "spoof" and (is_clear or not stated):
        return because("spoof", "as in umg's own files")

    other = "live" if seen == "spoof" else "spoof"
    cause = f"the {seen}s score higher than the {other}s"
    if not (form or stated or lies_within(table, 1)):
        low, high = np.nanmin(table.score), np.nanmax(table.score)
        cause = f"the scores run from {low:g} to {high:g}, outside [0, 1]"
    each = ", once for each file" if shared else ""
    raise UmgError(
        f"{cause}: say what a higher score means, with --higher spoof or --higher live{each}."
    )
