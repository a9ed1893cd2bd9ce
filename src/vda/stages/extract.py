"""`vda extract`: one shard of the region store."""

from pathlib import Path

import torch

from vda.files import load_json
from vda.formats.pictures import UnreadableError, require_readable
from vda.progress import track
from vda.regions.extraction import extract_shard
from vda.regions.extractor import Extractor, Selection
from vda.regions.store import SHARD_FILE
from vda.settings import Regions
from vda.stages.extract_detectron2 import extract_elsewhere
from vda.stages.plan import DETECTORS, PICTURES
from vda.stages.runner import Work
from vda.training.devices import fastest_dtype, prepare


def run(work: Work) -> None:
    regions, shards = work.settings.regions, work.settings.stages.shards
    if regions.extractor in ("none", "imported"):
        return
    shard, runtime = int(work.job.folder.name), work.settings.runtime.model_dump()
    root, every = Path(work.settings.data.root), load_json(PICTURES / "keys.json")
    keys, label = every[shards.index(shard) :: len(shards)], f"extract shard {shard}"
    path = work.resume / SHARD_FILE
    try:
        if regions.extractor == "detectron2":
            request = {"root": str(root), "keys": keys, "path": str(path), "label": label}
            extract_elsewhere(
                regions.python, request | {"regions": regions.model_dump(), "runtime": runtime}
            )
        else:
            extractor = _extractor(regions, device := prepare(**runtime))
            extract_shard(
                extractor, root, keys, path, most=regions.most, device=device, label=label
            )
    except UnreadableError:  # name the others too, of all the shards
        require_readable(track((root / key for key in every), "check the pictures", len(every)))
        raise
    path.replace(work.out / SHARD_FILE)


def _extractor(settings: Regions, device: torch.device) -> Extractor:
    """Each is imported only if chosen, since each brings a large library."""
    select = Selection(settings.least, settings.most, settings.threshold)
    if settings.extractor == "detr":
        from vda.regions.detr import DetrExtractor, pretrained_detr

        detr = pretrained_detr(settings.weights)
        return DetrExtractor(detr, select, settings.short_side, device, fastest_dtype(device))

    from vda.regions.faster_rcnn import FasterRcnnExtractor, coco_detector
    from vda.regions.small_detector import load_detector

    if settings.weights == "coco":
        return FasterRcnnExtractor(coco_detector(settings.short_side), select, device)
    return FasterRcnnExtractor(load_detector(DETECTORS / settings.weights), select, device)
