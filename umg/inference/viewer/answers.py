"""What the page is told of the model and of a print."""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from umg.inference.explanation import Explanation
from umg.inference.figures import quality_figure, save_png
from umg.inference.heat import heat_map
from umg.inference.predictor import Predictor

MAX_SIDE = 1000  # pixels on the page


def about_model(predictor: Predictor) -> dict[str, Any]:
    model, lives, spoofs = predictor.model, [], []
    if (held_out := model.held_out) is not None:
        lives = model.calibrated(held_out.lives_of_sensor).tolist()
        spoofs = model.calibrated(held_out.images[held_out.is_spoof]).tolist()
    return {
        "name": predictor.run.resolve().name.encode(errors="replace").decode(),
        "origin": model.origin,
        "threshold": model.threshold,
        "region_floor": predictor.region_floor,
        "lives": lives,
        "spoofs": spoofs,
    }


def about_print(explanation: Explanation) -> dict[str, Any]:
    prediction, image, scores = explanation.prediction, explanation.image, explanation.patch_scores
    answer: dict[str, Any] = {
        "decision": prediction.decision,
        "score": prediction.score,
        "region_score": prediction.region_score,
        "like_live": prediction.like_live,
        "reason": prediction.reason,
        "members": explanation.members,
        "patches_by": explanation.patches_by,
        "patches": [],
    }
    if image is not None:
        answer |= {"image": _picture(image), "size": image.shape[::-1]}
        if scores is not None:
            answer["heat"] = _picture(heat_map(image, explanation.poses, scores))
            answer["patches"] = np.column_stack([explanation.poses[:, :2], scores]).tolist()
    if explanation.quality is not None:
        save_png(quality_figure(explanation), png := io.BytesIO())
        answer["quality"] = _data_address(png)
    return answer


def _picture(pixels: NDArray[np.uint8]) -> str:
    picture, png = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    picture.save(png, "PNG", compress_level=1)
    return _data_address(png)


def _data_address(png: io.BytesIO) -> str:
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
