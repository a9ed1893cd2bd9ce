"""Extract the region features of one shard of the images."""

from pathlib import Path
from typing import Any

from vda.extractors.extraction import extract_regions
from vda.extractors.store import SHARD_FILE
from vda.files import load_json
from vda.settings.schema import Runtime


def run(
    out: Path,
    resume: Path,
    root: Path,
    pictures: Path,
    detector_folder: Path | None,
    shard: int,
    shards: list[int],
    are_read: bool,
    regions: dict[str, Any],
    runtime: Runtime,
) -> None:
    if regions["extractor"] in ("none", "imported") or not are_read:
        return
    every, path = load_json(pictures / "keys.json"), resume / SHARD_FILE
    keys, label = every[shards.index(shard) :: len(shards)], f"extract shard {shard}"
    extract_regions(root, keys, every, path, label, regions, runtime.model_dump(), detector_folder)
    path.replace(out / SHARD_FILE)
