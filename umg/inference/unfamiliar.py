"""Whether a new image is like those that a model knows and, if not, the likely cause."""

from contextlib import suppress

from umg.data.readers.resolution import MM_PER_INCH, USUAL_PERIOD, contradiction, ridge_period
from umg.data.store import Print
from umg.detectors.familiarity import Verdict, judged
from umg.detectors.saved import Model
from umg.errors import UmgError
from umg.prints.patches import CutPrint
from umg.prints.reading import MAX_NATIVE_DPI

PERIOD_TOLERANCE = 1.45  # fingers differ by up to this factor from the usual ridge period


def verdict_on(model: Model, item: Print, cut: CutPrint, dpi: int | None = None) -> Verdict:
    familiarity = model.familiarity_for(item.sample.sensor)
    assert familiarity is not None and item.pixels is not None
    patches = cut.patches[judged(cut.poses, model.patcher)]
    return familiarity.judge(patches, item.pixels.size / (dpi or item.sample.dpi) ** 2)


def likely_cause(model: Model, item: Print, verdict: Verdict) -> str:
    assert item.pixels is not None
    sensors = " or ".join(filter(None, model.sensors))
    own = f"the model's sensor ({sensors})" if sensors else "the model's sensor"
    if verdict.is_inverted:
        return f"It looks like an inverted print from {own}: invert its grey levels."
    dpi, period = item.sample.dpi, ridge_period(item.pixels)
    native = model.sensors.get(item.sample.sensor, dpi)
    estimate = (period or 0) / USUAL_PERIOD * MM_PER_INCH
    for other in dict.fromkeys([1000, *model.sensors.values(), 2 * dpi]):
        if other != dpi and 1 / PERIOD_TOLERANCE < estimate / other < PERIOD_TOLERANCE:
            with suppress(UmgError):  # patches=xyt has no minutiae for another resolution
                cut = model.patcher.cut_pixels(item.pixels, other)
                if cut.status == "ok" and verdict_on(model, item, cut, other).accepts(False):
                    return f"It looks like a print at {other} dpi, not {dpi}: pass --dpi {other}."
    if doubt := contradiction([period], dpi):
        fix = "pass its --dpi" if estimate > MAX_NATIVE_DPI else f"resample it to {native} dpi"
        return f"{doubt}. If it is a fingerprint, {fix}."
    if verdict.like_spoof:
        return f"Its score says live, but it is like the spoofs from {own}, and unlike its lives."
    if dpi != native and dpi <= MAX_NATIVE_DPI:
        return f"It is at {dpi} dpi, and {own} at {native}: resample it to that."
    if verdict.is_too_large:
        return (
            f"It is larger than the images from {own}. Unless it is from another sensor, or no "
            "fingerprint, crop it to their size or pass its --dpi."
        )
    return (
        f"It is unlike the prints from {own}, so it may be from another sensor, or no "
        "fingerprint: use a model that was trained on its sensor."
    )
