"""Keeping one picture out of two parts of a split."""

from collections.abc import Mapping
from dataclasses import replace

from umg.data.protocol_settings import Protocol
from umg.data.protocols import Samples, Split
from umg.data.samples import Sample
from umg.errors import UmgError


def without_duplicates(split: Split, hashes: Mapping[Sample, str], protocol: Protocol) -> Split:
    """Drop the copies that would leak. `hashes` holds one that each usable image's copies share.

    A split that the user supplied is not changed unless asked: its results get published.
    """
    tested = {hashes[sample]: sample for sample in split.test if sample in hashes}
    known = [*split.train, *split.val, *split.target_lives]
    leaks = [sample for sample in known if hashes.get(sample) in tested]
    if leaks and split.official and protocol.duplicates == "refuse":
        raise UmgError(
            f"{len(leaks)} training images are also test images, or copies of them, such as "
            f"{leaks[0].path} and {tested[hashes[leaks[0]]].path}: pass protocol.duplicates=drop "
            "to keep the test copies only, or protocol=holdout to draw a new split."
        )
    labels: dict[str, Sample] = {}
    usable = [sample for sample in (*known, *split.test) if sample in hashes]
    clashes = [s for s in usable if labels.setdefault(hashes[s], s).label != s.label]
    if clashes and protocol.duplicates == "refuse":
        raise UmgError(
            f"{len(clashes)} pictures are both live and spoof, such as {clashes[0].path} and "
            f"{labels[hashes[clashes[0]]].path}: correct the labels, or pass "
            "protocol.duplicates=drop to keep them out of training."
        )
    barred = set(tested) | {hashes[sample] for sample in clashes}
    validated = {hashes[sample] for sample in split.val if sample in hashes}

    def apart(samples: Samples, taken: set[str]) -> list[Sample]:
        return [sample for sample in samples if hashes.get(sample) not in taken]

    clean = replace(
        split,
        train=apart(split.train, validated | barred),
        val=apart(split.val, barred),
        target_lives=apart(split.target_lives, validated | barred),
        notes=list(split.notes),
    )
    if dropped := len(known) - len(clean.train) - len(clean.val) - len(clean.target_lives):
        clean.notes.append(f"{dropped} images are unused: they are copies of others.")
    return clean
