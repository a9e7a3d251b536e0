"""Typed, validated, immutable settings."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, validate_call

UserPath = Annotated[Path, BeforeValidator(lambda value: Path(str(value)).expanduser().absolute())]
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
DPI_RANGE = (50, 2400)
Dpi = Annotated[int, Field(ge=DPI_RANGE[0], le=DPI_RANGE[1])]


class Settings(BaseModel):
    """Refuses unknown keys and wrong values when it is built, which is before any work."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


# The same checks for the arguments of a constructor.
validated = validate_call(config=ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True))


def weights_file(path: Path) -> Path:
    """Pretrained weights are named by their file, or by the folder that the hub's client wrote."""
    return path / "model.safetensors" if path.is_dir() else path
