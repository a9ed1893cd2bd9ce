"""Regions from a pretrained image encoder: its patches, averaged over the cells of a grid."""

from collections.abc import Sequence
from math import isqrt
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL.Image import Image
from torch.nn.functional import adaptive_avg_pool2d

from vda.errors import InputError
from vda.extractors.extractor import Detections, Selection, fingerprint
from vda.network import reach_hub, require_whole_weights

SQUARE = 448  # pixels; the processor then scales it, and has no side to crop


def pretrained_tower(name: str) -> tuple[Any, Any]:
    """The whole model, and its processor."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    reach_hub(name)
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        options = {"trust_remote_code": False, "use_safetensors": True, "use_kernels": False}
        model, loaded = transformers.AutoModel.from_pretrained(
            name, output_loading_info=True, **options
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The image encoder {name!r} could not be loaded ({str(error).splitlines()[0]:.200}). "
            "Check the network, or set regions.weights to a Hugging Face name or a folder."
        ) from None
    if hasattr(model.config, "num_queries"):
        raise InputError(
            f"{name} is a detector, and has no grid of patches. Set regions.extractor to detr."
        )
    part = "vision_model" if hasattr(model, "vision_model") else ""
    require_whole_weights(name, (key for key in loaded["missing_keys"] if key.startswith(part)))
    return model, processor


class GridExtractor:
    """A grid of regions, whose count is the largest square number within `regions.most`."""

    def __init__(
        self, model: Any, processor: Any, most: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        tower, self.side = getattr(model, "vision_model", model), isqrt(most)
        self.fingerprint = fingerprint("grid", tower, self.side)
        self.tower, self.processor = tower.eval().to(device, dtype), processor
        self.width = getattr(tower.config, "hidden_size", None) or tower.config.hidden_sizes[-1]
        self.device, self.dtype = device, dtype
        steps = torch.arange(self.side) / self.side
        corners = torch.cartesian_prod(steps, steps).flip(-1)  # row by row
        self.boxes = torch.cat([corners, corners + 1 / self.side], dim=-1)
        if crop := getattr(processor, "do_center_crop", False) and processor.crop_size:
            processor.size, processor.do_center_crop = crop, False  # a crop would move the boxes

    @torch.inference_mode()
    def __call__(self, pictures: Sequence[Image]) -> list[Detections]:
        squares = [picture.resize((SQUARE, SQUARE)) for picture in pictures]
        pixels = self.processor(images=squares, return_tensors="pt")["pixel_values"]
        found = self.tower(
            pixel_values=pixels.to(self.device, self.dtype)
        ).last_hidden_state.float()
        if found.ndim == 3:  # (B, tokens, D), where the class token and similar ones come first
            side = isqrt(found.shape[1])
            found = found[:, -(side**2) :].mT.unflatten(-1, (side, side))
        cells = adaptive_avg_pool2d(found, self.side).flatten(-2).mT  # (B, K, D)
        return [Detections(features, self.boxes) for features in cells]


def open_extractor(
    weights: str, short_side: int, select: Selection, device: torch.device, dtype: torch.dtype
) -> GridExtractor:
    """`weights` is a Hugging Face name or a folder. The encoder sets its own image size."""
    return GridExtractor(*pretrained_tower(weights), select.most, device, dtype)


def save_weights(weights: str, folder: Path) -> None:
    for part in pretrained_tower(weights):
        part.save_pretrained(folder)
