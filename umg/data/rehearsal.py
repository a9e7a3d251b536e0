"""Drawing the splits as training would, so that a set which `umg check` passes does train."""

import re
from collections.abc import Iterator, Sequence

from umg.cache.stages import StageCache
from umg.data.links import Links
from umg.data.problems import Problem
from umg.data.protocol_settings import EACH, Protocol, tested_split
from umg.data.readers.base import Reader
from umg.data.samples import LABELS, Sample, sensors_of
from umg.data.sampling import groups_to_leave_out
from umg.data.store import Print
from umg.data.vetting import vetted_splits
from umg.errors import UmgError


def rehearse(
    reader: Reader, prints: Sequence[Print], links: Links, cache: StageCache
) -> tuple[list[Problem], list[list[str]]]:
    """What training would refuse, and the settings under which each other sensor trains."""
    problems: list[Problem] = []
    settings = []
    samples = [item.sample for item in prints]
    sensors = sensors_of(samples)
    for sensor in sensors_of(sample for sample in samples if sample.label == "spoof"):
        own = [item for item in prints if item.sample.sensor == sensor]
        needed = {"sensor": sensor} if len(sensors) > 1 else {}
        try:
            (protocol,) = Protocol(sensor=sensor).resolve(samples, reader)
            if _lacks_subjects([item.sample for item in own], protocol):
                needed["split_by"] = "image"
                protocol = protocol.model_copy(update=needed)
            problems += _draw(own, protocol, links, cache)
        except UmgError as error:
            where = sensor and f" on {sensor}"
            problems.append(Problem("cannot_train", f"Training{where} would stop: {error}", True))
            continue
        given = reader.model_dump(mode="json", exclude_defaults=True)
        keys = {"data": reader.name} | {f"data.{key}": given[key] for key in given} | needed
        settings.append([f"{key}={_for_hydra(value)}" for key, value in keys.items()])
        if protocol.name == "leave_one_out":
            for fold in protocol.model_copy(update={"fold": EACH}).resolve(samples, reader)[1:]:
                try:
                    vetted_splits(own, [item.sample for item in own], fold, links, cache)
                except UmgError as error:
                    problems.append(
                        Problem("cannot_train", f"fold={fold.fold} would stop: {error}")
                    )
    return problems, settings


def _lacks_subjects(samples: Sequence[Sample], protocol: Protocol) -> bool:
    if protocol.name == "leave_one_out":
        return any(not sample.subject for sample in samples if sample.label == "live")
    draws = protocol.name == "holdout" or not tested_split(samples)
    return draws and any(not sample.subject for sample in samples)


def _draw(
    prints: Sequence[Print], protocol: Protocol, links: Links, cache: StageCache
) -> Iterator[Problem]:
    prints, splits = vetted_splits(prints, [p.sample for p in prints], protocol, links, cache)
    usable = {item.sample for item in prints if item.status == "ok"}
    for split in splits:
        train = [sample for sample in split.train if sample in usable]
        groups = set(zip((s.label for s in train), groups_to_leave_out(train), strict=True))
        if few := [label for label in LABELS if sum(one == label for one, _ in groups) < 2]:
            yield Problem(
                "few_fingers",
                f"{protocol.sensor and f'{protocol.sensor}: '}Only one finger is left among the "
                f"training {'s and '.join(few)}s. detector=style and detector=quality need two.",
            )
            return


def _for_hydra(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_for_hydra, value))}]"
    if not isinstance(value, str) or re.fullmatch(r"[A-Za-z/][\w/.-]*", value, re.ASCII):
        return str(value)
    return '"{}"'.format(value.replace('"', '\\"'))
