"""Running an extractor over picture files, into a shard that a later call can finish."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import torch
from PIL.Image import Image

from vda.formats.pictures import open_picture
from vda.progress import say, track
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
        pictures = track(_decoded([root / key for key in keys[done:]]), label, len(keys) - done)
        while batch := list(islice(pictures, PICTURES_AT_ONCE[device.type])):
            yield from extractor(batch)

    width, fingerprint = extractor.width, extractor.fingerprint
    fill_shard(path, keys, detections, most=most, width=width, extractor=fingerprint)


def _decoded(paths: Sequence[Path]) -> Iterator[Image]:
    """Threads decode the next pictures while the network works."""
    with ThreadPoolExecutor(DECODERS) as pool:
        waiting = (pool.submit(open_picture, path) for path in paths)
        ahead = deque(islice(waiting, AHEAD))
        while ahead:
            ahead.extend(islice(waiting, 1))
            yield ahead.popleft().result()
