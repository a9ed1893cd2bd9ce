"""The regions that a model kept, drawn on the image."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

SIDE = 448
UNSEEN = 0.35  # the brightness of what gets no weight
OUTLINED = 0.15  # of the heaviest region's weight, from which a region gets a frame


def light_up(
    picture: Image.Image, boxes: Sequence[Sequence[float]], weights: Sequence[float]
) -> Image.Image:
    """Each region is as bright as its weight. `boxes` run from 0 to 1."""
    width, height = (max(1, round(side * SIDE / max(picture.size))) for side in picture.size)
    corners = (np.reshape(boxes, (-1, 4)).clip(0, 1) * [width, height, width, height]).astype(int)
    shares, light = np.divide(weights, max([*weights, 1e-9])), np.zeros((height, width, 1))
    for (x1, y1, x2, y2), share in zip(corners, shares, strict=True):
        light[y1:y2, x1:x2] = light[y1:y2, x1:x2].clip(min=share)
    pixels = np.array(picture.resize((width, height))) * (UNSEEN + (1 - UNSEEN) * light)
    lit = Image.fromarray(pixels.astype(np.uint8))
    for (x1, y1, x2, y2), share in zip(corners.tolist(), shares, strict=True):
        if share >= OUTLINED and x1 < x2 and y1 < y2:
            ImageDraw.Draw(lit).rectangle((x1, y1, x2, y2), None, "#ffb000", round(1 + 4 * share))
    return lit
