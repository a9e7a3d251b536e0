"""What the study needs of a detector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from umg.data.store import PatchSet
from umg.support.errors import UmgError
from umg.support.files import read_json
from umg.support.runtime import Runtime


@dataclass(frozen=True)
class Scores:
    """Spoofness in [0, 1]."""

    images: NDArray[np.float64]  # one for each of `PatchSet.prints`
    patches: NDArray[np.float64] | None = None

    def require_valid(self, data: PatchSet, who: str) -> "Scores":
        values = np.asarray(self.images, np.float64)
        if values.shape != (len(data.prints),) or not np.all((values >= 0) & (values <= 1)):
            raise UmgError(
                f"{who} did not give each image one score in [0, 1]: "
                "mend its score(), or lower its learning rate if it diverged."
            )
        return Scores(values, self.patches)


class Detector(ABC):
    """Its methods are given only images that hold a fingerprint, each with at least one patch."""

    @abstractmethod
    def fit(self, train: PatchSet, val: PatchSet, runtime: Runtime) -> None:
        """Learn from `train`, which may hold synthetic patches. `val` may be empty."""

    @abstractmethod
    def score(self, data: PatchSet, runtime: Runtime) -> Scores: ...

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write all that `load` needs into an existing folder, without pickle."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Self: ...

    @classmethod
    def load_trusting(cls, folder: Path, trusted: Sequence[type["Detector"]]) -> Self:
        """`load`, for a detector that holds others, whose classes may be the user's own."""
        return cls.load(folder)

    def parts(self) -> list["Detector"]:
        """This detector, and every one that it holds."""
        return [self]

    def needs_sensor(self) -> bool:
        """Whether `score` must know which of the training sensors took an image."""
        return False

    def check(self) -> None:  # noqa: B027
        """Raise now, before any work, for what would make `fit` fail, such as missing weights."""

    def embed(self, data: PatchSet, runtime: Runtime) -> NDArray[np.float32] | None:
        """A feature vector for each patch, if the detector has such a thing."""
        return None

    def report(self, test: PatchSet, runtime: Runtime, run: Path) -> dict[str, Any]:
        """Write tables or pictures of its own into the run, and return facts for metrics.json."""
        return {}

    def keeping_choices(self) -> "Detector | None":
        """An untrained copy that keeps what `fit` selected, if it selects anything.

        `swap` reports such a copy beside the proper second direction, as the quality paper did.
        """
        return None

    def start_from(self, trained: "Detector") -> None:
        """Make `fit` fine-tune `trained`."""
        raise UmgError(f"{type(self).__name__} cannot be fine-tuned: leave out init_from.")


def data_origin(run: Path) -> str:
    """Whether the data is real or simulated, for what `report` writes in or below a run."""
    records = (folder / "run.json" for folder in (run, *run.parents))
    return next((read_json(record)["data"] for record in records if record.is_file()), "unknown")
