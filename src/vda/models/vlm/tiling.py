"""Limiting the number of tiles into which a processor cuts an image."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from PIL.Image import Image

from vda.models.names import Tiles

SWITCHES = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")  # the processors' names


def tiling_options(processor: Any, tiles: Tiles, images: Sequence[Image]) -> dict[str, Any]:
    """The tiling arguments for an image processor. With none, it uses its defaults.

    With "auto" it gets no more tiles than it needs to cover the image at its own size.
    """
    if tiles != "auto":
        return {} if tiles else {key: False for key in SWITCHES if hasattr(processor, key)}
    if hasattr(processor, "do_image_splitting") and hasattr(processor, "max_image_size"):
        longest = max(side for image in images for side in image.size)
        return {"size": {"longest_edge": min(longest, processor.size["longest_edge"])}}
    if hasattr(processor, "crop_to_patches"):
        width, height = processor.size["width"], processor.size["height"]
        needed = max(ceil(image.width / width) * ceil(image.height / height) for image in images)
        return {"max_patches": max(processor.min_patches, min(needed, processor.max_patches))}
    return {}
