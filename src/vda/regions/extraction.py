"""Running an extractor over picture files, into a shard that a later call can finish."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import torch

from vda.formats.pictures import open_picture
from vda.progress import say, track
from vda.read_ahead import read_ahead
from vda.regions.extractor import Detections, Extractor
from vda.regions.store import fill_shard

# On a CPU, larger batches were slower. Each divides the store's BLOCK, so a resume batches alike.
PICTURES_AT_ONCE = {"cpu": 1, "cuda": 8}
DECODERS, AHEAD = 2, 16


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
            say(f"{label}: resuming after {done:,} of {len(keys):,} pictures")
        paths = [root / key for key in keys[done:]]
        decoded = read_ahead(open_picture, paths, ahead=AHEAD, threads=DECODERS)
        pictures = track(decoded, label, len(paths))
        while batch := list(islice(pictures, PICTURES_AT_ONCE[device.type])):
            yield from extractor(batch)

    width, fingerprint = extractor.width, extractor.fingerprint
    fill_shard(path, keys, detections, most=most, width=width, extractor=fingerprint)
