"""Whether a new image is like those that a model knows and, if not, the likely cause."""

from contextlib import suppress

from umg.data.readers.resolution import MM_PER_INCH, USUAL_PERIOD, contradiction, ridge_period
from umg.data.store import Print
from umg.detectors.familiarity import Verdict, judged
from umg.detectors.saved import Model
from umg.errors import UmgError
from umg.prints.patches import CutPrint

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
    estimate = (period or 0) / USUAL_PERIOD * MM_PER_INCH
    for other in dict.fromkeys([1000, *model.sensors.values(), 2 * dpi]):
        if other != dpi and 1 / PERIOD_TOLERANCE < estimate / other < PERIOD_TOLERANCE:
            with suppress(UmgError):  # patches=xyt has no minutiae for another resolution
                cut = model.patcher.cut_pixels(item.pixels, other)
                if cut.status == "ok" and verdict_on(model, item, cut, other).accepts(False):
                    return f"It looks like a print at {other} dpi, not {dpi}: pass --dpi {other}."
    if doubt := contradiction([period], dpi):
        return f"{doubt}. If it is a fingerprint, resample it to {dpi} dpi or pass its --dpi."
    if verdict.like_spoof:
        return f"Its score says live, but it is like the spoofs from {own}, and unlike its lives."
    how = "larger than the images" if verdict.is_too_large else "unlike the prints"
    return (
        f"It is {how} from {own}, so it may be from another sensor, or no fingerprint: "
        "use a model that was trained on its sensor."
    )
