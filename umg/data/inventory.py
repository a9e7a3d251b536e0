"""What is in a data set and what is wrong with it, as data and as text."""

import shlex
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from tabulate import tabulate

from umg.data.audit import audit
from umg.data.problems import Problem
from umg.data.protocol_settings import tested_split
from umg.data.protocols import VAL_IS_TESTED
from umg.data.readers.base import Index, Reader
from umg.data.readers.origin import origin_of
from umg.data.readers.published import ANY, compare_counts, matches_published, published_for
from umg.data.readers.real import RealIndex

GROUP_COLUMNS = ("sensor", "split", "label", "material")
SHOWN_OF_A_KIND = 20


@dataclass(frozen=True)
class Inventory:
    kind: str
    index: Index
    problems: list[Problem]
    settings: list[list[str]]  # for each sensor that trains, what `umg train` needs for it

    @classmethod
    def take(cls, reader: Reader) -> "Inventory":
        index = reader.index()
        return cls(reader.name, index, *audit(reader, index))

    @property
    def usable(self) -> bool:
        return not any(problem.blocking for problem in self.problems)

    def as_json(self) -> dict[str, Any]:
        published = published_for(self.index)
        return {
            "data": self.kind,
            "edition": self._edition or None,
            "usable": self.usable,
            "train_with": self.settings,
            "images": len(self.index.samples),
            "subjects": self._subjects,
            "counts": [
                dict(zip(GROUP_COLUMNS, group, strict=True), images=images)
                for group, images in self._counts().items()
            ],
            "published": published
            and {
                "source": published.source,
                "matches": matches_published(self.index),
                "counts": [asdict(row) for row in compare_counts(self.index)],
            },
            "problems": [
                asdict(problem) | {"paths": list(map(str, problem.paths))}
                for problem in self.problems
            ],
            "notes": self._notes(),
        }

    def as_text(self) -> str:
        edition = f" ({self._edition})" if self._edition not in ("", self.kind) else ""
        subjects = f" of {self._subjects:,} subjects" if self._subjects else ""
        title = f"Read as data={self.kind}{edition}: {len(self.index.samples):,} images{subjects}."
        verdict = "The set is not usable as it is."
        if self.usable:
            commands = (f"  umg train {shlex.join(settings)}" for settings in self.settings)
            verdict = "\n".join(["The set is usable. To train on it:", *commands])
        findings = [*self._problem_lines(), *(f"note: {note}" for note in self._notes())]
        return "\n\n".join(filter(None, (title, self._table(), "\n".join(findings), verdict)))

    @property
    def _edition(self) -> str:
        return self.index.edition if isinstance(self.index, RealIndex) else ""

    @property
    def _subjects(self) -> int:
        return len({sample.subject for sample in self.index.samples} - {""})

    def _counts(self) -> dict[tuple[str, ...], int]:
        groups = ((one.sensor, one.split, one.label, one.material) for one in self.index.samples)
        return dict(sorted(Counter(groups).items()))

    def _table(self) -> str:
        rows = {group: [f"{images:,}", ""] for group, images in self._counts().items()}
        comparisons = compare_counts(self.index)
        for row in comparisons:
            if row.split == ANY:  # where there are no splits, the total would repeat the row
                rows.pop((row.sensor, "", row.label, row.material), None)
            group = (row.sensor, row.split, row.label, row.material)
            rows[group] = [f"{row.images:,}", f"{row.published:,}"]
        width = len(GROUP_COLUMNS) + (2 if comparisons else 1)
        cells = [
            [*("(all)" if name == ANY else name or "-" for name in group), *rows[group]][:width]
            for group in sorted(rows)
        ]
        headers = [*GROUP_COLUMNS, "images", "published"][:width]
        sides = ["left" if header in GROUP_COLUMNS else "right" for header in headers]
        return tabulate(cells, headers, colalign=sides, disable_numparse=True)

    def _problem_lines(self) -> list[str]:
        lines = []
        seen: Counter[str] = Counter()
        for problem in self.problems:
            seen[problem.kind] += 1
            if seen[problem.kind] <= SHOWN_OF_A_KIND:
                lines.append(f"{'error' if problem.blocking else 'warning'}: {problem.message}")
        return lines + [
            f"warning: {count - SHOWN_OF_A_KIND:,} more of the kind '{kind}': --json lists all."
            for kind, count in seen.items()
            if count > SHOWN_OF_A_KIND
        ]

    def _notes(self) -> list[str]:
        samples = self.index.samples
        notes = list(self.index.remarks) if isinstance(self.index, RealIndex) else []
        if (origin := origin_of(sample.path for sample in samples)) != "real":
            notes.append(f"The images are {origin}, and every result will say so.")
        if (published := published_for(self.index)) and matches_published(self.index):
            notes.append(f"The counts are those of {published.title} ({published.source}).")
        elif self._edition and not published:
            notes.append("No published counts are on record for this edition.")
        if tested_split(samples) == "val":
            notes.append(VAL_IS_TESTED)
        if unknown := sum(not sample.subject for sample in samples):
            notes.append(
                f"{unknown:,} of {len(samples):,} images have no subject. A protocol that draws "
                "its own test set needs data.subject_pattern=REGEX, or split_by=image."
            )
        if unknown := sum(one.label == "spoof" and not one.material for one in samples):
            notes.append(
                f"No material is named for {unknown:,} of the spoofs. A folder that looks like "
                "a person's or a number, as s12 does, names none."
            )
        return notes
