"""`vda extract`: one shard of the region store."""

from pathlib import Path

import torch

from vda.files import load_json
from vda.formats.pictures import open_picture
from vda.progress import track
from vda.regions.extractor import Extractor, Selection
from vda.regions.store import SHARD_FILE, write_shard
from vda.settings import Regions
from vda.stages.plan import DETECTORS, PICTURES
from vda.stages.runner import Work
from vda.training.devices import inference_dtype, prepare

PICTURES_AT_ONCE = {"cpu": 1, "cuda": 8}  # on a CPU, larger batches were slower


def run(work: Work) -> None:
    settings, shards = work.settings, work.settings.stages.shards
    if settings.regions.extractor == "none":
        return
    device = prepare(**settings.runtime.model_dump())
    extractor = _extractor(settings.regions, device)
    shard = int(work.job.folder.name)
    keys = load_json(PICTURES / "keys.json")[shards.index(shard) :: len(shards)]
    root, size = Path(settings.data.root), PICTURES_AT_ONCE[device.type]
    detections = (
        found
        for start in range(0, len(keys), size)
        for found in extractor([open_picture(root / key) for key in keys[start : start + size]])
    )
    write_shard(
        work.out / SHARD_FILE,
        keys,
        track(detections, f"extract shard {shard}", len(keys)),
        most=settings.regions.most,
        width=extractor.width,
        extractor=extractor.fingerprint,
    )


def _extractor(settings: Regions, device: torch.device) -> Extractor:
    """Each is imported only if chosen, since each brings a large library."""
    select = Selection(settings.least, settings.most, settings.threshold)
    if settings.extractor == "detr":
        from vda.regions.detr import DetrExtractor, pretrained_detr

        detr = pretrained_detr(settings.weights)
        return DetrExtractor(detr, select, settings.short_side, device, inference_dtype(device))

    from vda.regions.faster_rcnn import FasterRcnnExtractor, coco_detector
    from vda.regions.small_detector import load_detector

    if settings.weights == "coco":
        return FasterRcnnExtractor(coco_detector(settings.short_side), select, device)
    return FasterRcnnExtractor(load_detector(DETECTORS / settings.weights), select, device)
