"""`vda extract`: one shard of the region store."""

from pathlib import Path

from vda.files import load_json
from vda.formats.pictures import UnreadableError, require_readable
from vda.progress import track
from vda.regions.extraction import extract_shard
from vda.regions.extractor import Selection
from vda.regions.opening import open_extractor
from vda.regions.store import SHARD_FILE
from vda.stages.extract_detectron2 import extract_elsewhere
from vda.stages.plan import DETECTORS, PICTURES
from vda.stages.runner import Work
from vda.training.devices import dtype_for, prepare


def run(work: Work) -> None:
    if work.settings.regions.extractor in ("none", "imported"):
        return
    shard, shards = int(work.job.folder.name), work.settings.stages.shards
    every = load_json(PICTURES / "keys.json")
    extract(work, every[shards.index(shard) :: len(shards)], every, f"extract shard {shard}")


def extract(work: Work, keys: list[str], every: list[str], label: str) -> None:
    """Into the job's folder. If a picture is unreadable, all such among `every` are named."""
    regions, machine = work.settings.regions, work.settings.runtime.machine
    root, path = Path(work.settings.data.root), work.resume / SHARD_FILE
    try:
        if regions.extractor == "detectron2":
            request = {"root": str(root), "keys": keys, "path": str(path), "label": label}
            extract_elsewhere(
                regions.python, request | {"regions": regions.model_dump(), "runtime": machine}
            )
        else:
            device, select = (
                prepare(**machine),
                Selection(regions.least, regions.most, regions.threshold),
            )
            weights = DETECTORS / "scenes" if regions.weights == "scenes" else regions.weights
            extractor = open_extractor(
                regions.extractor,
                weights,
                regions.short_side,
                select,
                device,
                dtype_for(work.settings.runtime.precision, device),
            )
            extract_shard(
                extractor, root, keys, path, most=regions.most, device=device, label=label
            )
    except UnreadableError:
        require_readable(track((root / key for key in every), "check the pictures", len(every)))
        raise
    path.replace(work.out / SHARD_FILE)
