"""An extractor, by its name. Each is imported only if chosen, since each brings a large library."""

from pathlib import Path

import torch

from vda.regions.extractor import Extractor, Selection


def open_extractor(
    name: str,
    weights: str | Path,
    short_side: int,
    select: Selection,
    device: torch.device,
    dtype: torch.dtype,
) -> Extractor:
    """`name` is detr or torchvision. `weights` is a folder, a hub name for DETR, or "coco"."""
    if name == "detr":
        from vda.regions.detr import DetrExtractor, pretrained_detr

        return DetrExtractor(pretrained_detr(str(weights)), select, short_side, device, dtype)

    from vda.regions import faster_rcnn
    from vda.regions.small_detector import load_detector

    if weights == "coco":
        detector = faster_rcnn.coco_detector(short_side)
    elif Path(weights, faster_rcnn.COCO_FILE).exists():
        detector = faster_rcnn.load_coco_detector(Path(weights), short_side)
    else:
        detector = load_detector(Path(weights))
    return faster_rcnn.FasterRcnnExtractor(detector, select, device)
