"""Which images show the same finger, where a data set does not say."""

from collections.abc import Sequence

from umg.data.store import Print
from umg.support.cache import StageCache


def find_fingers(prints: Sequence[Print], cache: StageCache) -> list[int]:
    """For each print, the number of its group (0, 1, ... in order of first appearance)."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(item.sample.finger or item.picture, len(numbers)) for item in prints]
