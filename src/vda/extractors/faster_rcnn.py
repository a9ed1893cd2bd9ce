"""Regions from a torchvision Faster R-CNN, chosen by the bottom-up rule."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from urllib.error import URLError

import torch
from PIL.Image import Image
from safetensors.torch import load_file, save
from torch import Tensor
from torchvision.models.detection import (
    FasterRCNN,
    FasterRCNN_ResNet50_FPN_Weights,
    fasterrcnn_resnet50_fpn,
)
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d, batched_nms
from torchvision.transforms.functional import to_tensor

from vda.errors import InputError
from vda.extractors.extractor import Detections, Selection, by_size, fingerprint, native_roi_align
from vda.extractors.small_detector import load_detector
from vda.files import write_bytes
from vda.network import is_out_of_reach

NMS_IOU = 0.3
THINNEST = 32  # the largest aspect ratio of an image
COCO_FILE = "coco.safetensors"


def coco_detector(short_side: int) -> FasterRCNN:
    url, cache = (
        FasterRCNN_ResNet50_FPN_Weights.COCO_V1.url,
        Path(torch.hub.get_dir(), "checkpoints"),
    )
    try:
        if not (cache / Path(url).name).exists() and is_out_of_reach(url):
            raise URLError("no connection")
        return fasterrcnn_resnet50_fpn(weights="COCO_V1", min_size=short_side)
    except URLError as error:
        raise InputError(
            f"torchvision's COCO weights could not be downloaded ({error.reason}). Put "
            f"{Path(url).name} in {cache}."
        ) from None


def save_weights(weights: str, folder: Path) -> None:
    """Save the COCO weights. A model of the generated scenes already includes its detector."""
    write_bytes(folder / COCO_FILE, save(coco_detector(800).state_dict()))


def load_coco_detector(folder: Path, short_side: int) -> FasterRCNN:
    """Build torchvision's detector from the saved COCO weights, without a download."""
    backbone = resnet_fpn_backbone(
        backbone_name="resnet50", weights=None, norm_layer=partial(FrozenBatchNorm2d, eps=0.0)
    )
    model = FasterRCNN(backbone, num_classes=91, min_size=short_side)
    model.load_state_dict(load_file(folder / COCO_FILE))
    return model


def bottom_up_confidence(boxes: Tensor, scores: Tensor) -> Tensor:
    """Each proposal's best score among the classes in which it survives NMS, or 0.

    boxes (P, 4), and scores (P, classes) without the background -> (P,).
    """
    proposals, classes = scores.shape
    labels = torch.arange(classes, device=scores.device).repeat(proposals)
    flat = scores.flatten()
    alive = batched_nms(boxes.repeat_interleave(classes, dim=0), flat, labels, NMS_IOU)
    return torch.zeros_like(flat).index_copy(0, alive, flat[alive]).view_as(scores).amax(dim=1)


def _limit_aspect_ratio(picture: Image) -> Image:
    """Widen a very thin image, which could otherwise be scaled to a height of 0."""
    least = max(picture.size) // THINNEST
    return picture.resize((max(picture.width, least), max(picture.height, least)))


class FasterRcnnExtractor:
    def __init__(self, model: FasterRCNN, select: Selection, device: torch.device) -> None:
        self.fingerprint = fingerprint("torchvision", model, model.transform.min_size, select)
        self.width = model.roi_heads.box_predictor.cls_score.in_features
        self.model, self.select, self.device = model.eval().to(device), select, device

    def __call__(self, pictures: Sequence[Image]) -> list[Detections]:
        return by_size(self._detect, pictures)

    @torch.inference_mode()
    def _detect(self, pictures: Sequence[Image]) -> list[Detections]:
        model, heads = self.model, self.model.roi_heads
        images, _ = model.transform(
            [to_tensor(_limit_aspect_ratio(picture)).to(self.device) for picture in pictures]
        )
        maps = model.backbone(images.tensors)
        maps = maps if isinstance(maps, dict) else {"0": maps}
        proposals, _ = model.rpn(images, maps)
        with native_roi_align():
            aligned = heads.box_roi_pool(maps, proposals, images.image_sizes)
        pooled = heads.box_head(aligned)
        found = []
        for boxes, features, (height, width) in zip(
            proposals, pooled.split([len(p) for p in proposals]), images.image_sizes, strict=True
        ):
            scores = heads.box_predictor(features)[0].softmax(dim=-1)[:, 1:]
            kept = self.select(bottom_up_confidence(boxes, scores))
            scale = boxes.new_tensor([width, height, width, height])
            found.append(Detections(features[kept], boxes[kept] / scale))
        return found


def open_extractor(
    weights: str, short_side: int, select: Selection, device: torch.device, dtype: torch.dtype
) -> FasterRcnnExtractor:
    """Open the extractor, always in float32. `weights` is "coco" or a folder."""
    if weights == "coco":
        detector = coco_detector(short_side)
    elif Path(weights, COCO_FILE).exists():
        detector = load_coco_detector(Path(weights), short_side)
    else:
        detector = load_detector(Path(weights))
    return FasterRcnnExtractor(detector, select, device)
