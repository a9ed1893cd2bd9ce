"""Running an extractor over image files, into a shard that a later call can finish."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from vda.datasets.pictures import UnreadableError, open_picture, require_readable_under
from vda.extractors.catalog import find
from vda.extractors.detectron_process import extract_elsewhere
from vda.extractors.extractor import Detections, Extractor, Selection
from vda.extractors.store import fill_shard
from vda.ops.devices import dtype_for, prepare
from vda.progress import say, track
from vda.read_ahead import read_ahead

# On a CPU, larger batches were slower. Each size divides BLOCK, so resuming keeps the batches.
PICTURES_AT_ONCE = {"cpu": 1, "cuda": 8, "mps": 8}
DECODERS, AHEAD = 2, 16


def open_extractor(
    settings: Mapping[str, Any], device: torch.device, dtype: torch.dtype, folder: Path | str | None
) -> Extractor:
    """Open the extractor that the `regions` settings name. A `folder` replaces their weights."""
    select = Selection(settings["least"], settings["most"], settings["threshold"])
    weights, module = str(folder or settings["weights"]), find(settings["extractor"])
    return module.open_extractor(weights, settings["short_side"], select, device, dtype)


def extract_shard(
    extractor: Extractor,
    root: Path,
    keys: Sequence[str],
    path: Path,
    *,
    most: int,
    device: torch.device,
    label: str = "extract",
) -> None:
    def detections(done: int) -> Iterator[Detections]:
        if done:
            say(f"{label}: resuming after {done:,} of {len(keys):,} images")
        paths = [root / key for key in keys[done:]]
        decoded = read_ahead(open_picture, paths, ahead=AHEAD, threads=DECODERS)
        pictures = track(decoded, label, len(paths))
        while batch := list(islice(pictures, PICTURES_AT_ONCE[device.type])):
            yield from extractor(batch)

    width, fingerprint = extractor.width, extractor.fingerprint
    fill_shard(path, keys, detections, most=most, width=width, extractor=fingerprint)


def extract_regions(
    root: Path,
    keys: list[str],
    every: list[str],
    path: Path,
    label: str,
    regions: Mapping[str, Any],
    runtime: Mapping[str, Any],
    detector: Path | None,
) -> None:
    """Fill or finish the shard at `path`, as the settings `regions` and `runtime` say.

    If an image is unreadable, one error names all the unreadable images in `every`.
    """
    machine = {key: runtime[key] for key in ("device", "threads")}
    try:
        if regions["extractor"] == "detectron2":
            request = {"root": str(root), "keys": keys, "path": str(path), "label": label}
            extract_elsewhere(regions["python"], request | {"regions": regions, "runtime": machine})
        else:
            device = prepare(**machine)
            found = open_extractor(
                regions, device, dtype_for(runtime["precision"], device), detector
            )
            extract_shard(found, root, keys, path, most=regions["most"], device=device, label=label)
    except UnreadableError:
        require_readable_under(root, every)
        raise
