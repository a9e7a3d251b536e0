"""Giving a finger to each image that lacks one, before validation is drawn."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from umg.cache.stages import StageCache
from umg.data.fingers import find_fingers
from umg.data.protocol_settings import Protocol
from umg.data.protocols import Samples, Split
from umg.data.samples import Sample
from umg.data.sampling import has_few_subjects
from umg.data.store import Print


def lacks_fingers(samples: Samples, splits: Sequence[Split]) -> bool:
    """A subject's id serves as well, while there are enough of them to leave some out."""
    too_few_subjects = any(has_few_subjects(split.train) for split in splits) or (
        len(splits) == 1 and not splits[0].val
    )
    return any(not s.finger and (too_few_subjects or not s.subject) for s in samples)


def with_found_fingers(
    prints: Sequence[Print], splits: Sequence[Split], protocol: Protocol, cache: StageCache
) -> dict[Sample, Sample]:
    """Each record, and the same with a finger.

    The test set and a target sensor are matched apart, so that they shape no other part. Folds
    take turns at testing, so theirs are matched together, once.
    """
    pools: dict[tuple[bool, bool], list[Print]] = defaultdict(list)
    tested = set() if protocol.name == "leave_one_out" else set(splits[0].test)
    for item in prints:
        is_tested = item.sample in tested or (splits[0].official and item.sample.split == "test")
        pools[is_tested, item.sample.sensor == protocol.target_sensor].append(item)
    named: dict[Sample, Sample] = {}
    for (is_tested, is_target), pool in pools.items():
        prefix = f"{'target_' if is_target else ''}{'test_' if is_tested else ''}found"
        named |= _named(pool, prefix, cache)
    return named


def _named(pool: Sequence[Print], prefix: str, cache: StageCache) -> dict[Sample, Sample]:
    usable = [item for item in pool if item.status == "ok"]
    groups = dict(zip((item.sample for item in usable), find_fingers(usable, cache), strict=True))
    given = {group: sample.finger for sample, group in groups.items() if sample.finger}
    named, spare = {}, len(groups)
    for number, sample in enumerate(item.sample for item in pool):
        group = groups.get(sample, spare + number)
        named[sample] = replace(
            sample, finger=sample.finger or given.get(group, f"{prefix}_{group + 1}")
        )
    return named
