"""Regions from a pretrained DETR: the decoder's states for its most confident queries."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL.Image import Image, Resampling
from torch import Tensor
from torchvision.ops import box_convert
from torchvision.transforms.functional import normalize, to_tensor
from transformers import DetrForObjectDetection
from transformers.utils import logging

from vda.errors import InputError
from vda.extractors.extractor import Detections, Selection, by_size, fingerprint
from vda.network import reach_hub

IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
LONG_OVER_SHORT = 1333 / 800  # DETR's own cap on the long side


def pretrained_detr(name: str) -> DetrForObjectDetection:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    reach_hub(name)
    try:
        return DetrForObjectDetection.from_pretrained(name, use_safetensors=True, use_kernels=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The DETR weights {name!r} could not be loaded ({str(error).splitlines()[0]}). Check "
            "the network, or set regions.weights to a Hugging Face name or a folder."
        ) from None


class DetrExtractor:
    def __init__(
        self,
        model: DetrForObjectDetection,
        select: Selection,
        short_side: int,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.fingerprint = fingerprint("detr", model, short_side, select)
        self.width = model.config.d_model
        self.model = model.eval().to(device, dtype, memory_format=torch.channels_last)
        self.select, self.short_side, self.device, self.dtype = select, short_side, device, dtype

    def __call__(self, pictures: Sequence[Image]) -> list[Detections]:
        return by_size(self._detect, pictures)

    @torch.inference_mode()
    def _detect(self, pictures: Sequence[Image]) -> list[Detections]:
        pixels = torch.stack([self.prepare(picture) for picture in pictures])
        out = self.model(pixels.to(self.device, self.dtype, memory_format=torch.channels_last))
        confidence = out.logits.float().softmax(dim=-1)[..., :-1].amax(dim=-1)
        boxes = box_convert(out.pred_boxes.float(), "cxcywh", "xyxy").clamp(0, 1)
        return [
            Detections(out.last_hidden_state[row, kept].float(), boxes[row, kept])
            for row, kept in enumerate(map(self.select, confidence))
        ]

    def prepare(self, picture: Image) -> Tensor:
        scale = self.short_side * min(1 / min(picture.size), LONG_OVER_SHORT / max(picture.size))
        width, height = (max(1, round(side * scale)) for side in picture.size)
        resized = picture.resize((width, height), Resampling.BILINEAR)
        return normalize(to_tensor(resized), IMAGENET_MEAN, IMAGENET_STD)


def open_extractor(
    weights: str, short_side: int, select: Selection, device: torch.device, dtype: torch.dtype
) -> DetrExtractor:
    """Open the extractor. `weights` is a Hugging Face name or a folder."""
    return DetrExtractor(pretrained_detr(weights), select, short_side, device, dtype)


def save_weights(weights: str, folder: Path) -> None:
    pretrained_detr(weights).save_pretrained(folder)
