"""What a run is: its data, protocol, method and seed. Every label is made from this."""

from pydantic import BaseModel, ConfigDict

Arm = dict[str, str]  # the settings, with their values as typed, that set a run apart in its sweep

NO_GENERATOR = "none"


class RunRecord(BaseModel):
    """It is stored among other keys, in metrics.json and sweep.json."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    data: str  # "real", or words that begin with "simulated"
    dataset: str = ""
    counts_as_published: bool = False
    protocol: str
    held_out: str | None = None
    sensor: str | None = None
    target_sensor: str | None = None
    split_by: str | None = None
    generator: str | None = None  # "none", a built-in name or module.Class, like `detector`
    detector: str | None = None
    recipe: str | None = None
    alpha: float | None = None
    lambda_c: float | None = None
    lambda_s: float | None = None
    seed: int = 0
    arm: Arm = {}  # never the fold or the sensors

    @property
    def row(self) -> str:
        """The name of its row in a table."""
        if self.target_sensor:
            return f"{self.sensor or 'source'} to {self.target_sensor}"
        return self.held_out or self.sensor or "all images"

    @property
    def has_generator(self) -> bool:
        return self.generator not in (None, NO_GENERATOR)


def arm_label(arm: Arm) -> str:
    return " ".join(f"{key}={value}" for key, value in arm.items())
