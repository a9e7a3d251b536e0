"""Which images exist: the official split, and the fingers that each material is cast from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from umg.cache.stages import digest
from umg.data.samples import SplitName
from umg.data.simulator.materials import MATERIALS
from umg.data.simulator.sources import Shot, Source

TEST_SUBJECTS = 0.4
TEST_ONLY_MATERIALS = 1 / 3
# Test subjects give all the spoofs of the test-only materials, so they give fewer of the others.
# Every subject is then spoofed equally often, and knowing the finger says nothing of the class.
TEST_SHARE_OF_KNOWN = (TEST_SUBJECTS - TEST_ONLY_MATERIALS) / (1 - TEST_ONLY_MATERIALS)


@dataclass(frozen=True)
class Job:
    """A source and its images, which are rendered together."""

    source: Source
    split: SplitName
    shots: list[Shot]


def split_subjects(sources: Sequence[Source], seed: int) -> dict[str, SplitName]:
    sensors = defaultdict(set)
    for source in sources:
        sensors[source.subject].add(source.sensor)
    # Dealing subjects out in order of their sensors gives each sensor its share of both splits.
    order = sorted(sensors, key=lambda subject: (sorted(sensors[subject]), digest(seed, subject)))
    return {
        subject: "test" if round((n + 1) * TEST_SUBJECTS) > round(n * TEST_SUBJECTS) else "train"
        for n, subject in enumerate(order)
    }


def plan_sensor(
    sources: Sequence[Source],
    splits: dict[str, SplitName],
    impressions: int,
    materials: Sequence[str],
    mixtures: Sequence[tuple[str, str]],
    spoofs_per_material: int,
) -> list[Job]:
    jobs = [
        Job(source, splits[source.subject], [Shot(n + 1) for n in range(impressions)])
        for source in sources
    ]
    queues = {
        split: _subjects_in_turn([job for job in jobs if job.split == split])
        for split in ("train", "test")
    }
    for name, split, count in _quotas(materials, spoofs_per_material):
        # Each material starts where the one before it in the full table ends.
        start = list(MATERIALS).index(name) * count
        for job, number in _deal(queues[split], start, count):
            job.shots.append(Shot(number, name, MATERIALS[name]))
    for first, second in mixtures:
        name, blend = f"{first}_and_{second}", MATERIALS[first].blend(MATERIALS[second])
        for job, number in _deal(queues["test"], int(digest(name), 16), spoofs_per_material):
            job.shots.append(Shot(number, name, blend))
    return jobs


def _quotas(materials: Sequence[str], spoofs: int) -> Iterator[tuple[str, SplitName, int]]:
    ordered = [name for name in MATERIALS if name in materials]
    known = len(ordered) - round(len(ordered) * TEST_ONLY_MATERIALS)
    for position, name in enumerate(ordered):
        in_test = max(1, round(spoofs * TEST_SHARE_OF_KNOWN)) if position < known else spoofs
        yield name, "train", spoofs - in_test
        yield name, "test", in_test


def _subjects_in_turn(jobs: Sequence[Job]) -> list[Job]:
    """Every subject's first source, then every subject's second, and so on."""
    seen: Counter[str] = Counter()

    def turn(job: Job) -> int:
        seen[job.source.subject] += 1
        return seen[job.source.subject]

    return sorted(jobs, key=turn)


def _deal(queue: Sequence[Job], start: int, count: int) -> Iterator[tuple[Job, int]]:
    """`count` jobs round the queue, each with how often it has come up."""
    for n in range(count if queue else 0):
        yield queue[(start + n) % len(queue)], n // len(queue) + 1
