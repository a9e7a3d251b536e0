"""The sizes and thresholds that the paper leaves open."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from umg.settings import Settings


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] >= bounds[1]:
        raise ValueError("give [lowest,highest]")
    return bounds


Range = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ascending)]


class QualitySettings(Settings):
    """Lengths are pixels at 500 dpi and frequencies are cycles per such pixel, for any image."""

    gabor_angles: Annotated[int, Field(ge=2, le=32)] = 8
    gabor_frequency: Annotated[float, Field(gt=0, lt=0.5)] = 0.12
    gabor_sigma: Annotated[float, Field(ge=2, le=12)] = 4.0
    gabor_block: Annotated[int, Field(ge=8, le=96)] = 30
    faintest_share: Annotated[float, Field(ge=0, le=0.3)] = 0.08  # of the strong ridges' response

    block: Annotated[int, Field(ge=16, le=96)] = 32
    centre_sigma: Annotated[float, Field(ge=1)] | None = 100.0  # of OCL's weights; None: equal
    bands: Annotated[int, Field(ge=2, le=100)] = 30
    band_range: Range = (0.06, 0.5)
    butterworth_order: Annotated[int, Field(ge=1, le=50)] = 20
    jump_degrees: Annotated[float, Field(gt=0, lt=90)] = 30.0
    ridge_width: Range = (3.0, 10.0)
    valley_width: Range = (2.0, 10.0)
    period: Range = (3.0, 25.0)
    min_amplitude: NonNegativeFloat = 50.0  # grey levels from trough to peak
    min_variance: NonNegativeFloat = 400.0

    @model_validator(mode="after")
    def _check_bands(self) -> Self:
        if self.band_range[1] > 0.5:
            raise ValueError("band_range ends at 0.5 cycles a pixel or below")
        return self
