"""Converting another tool's region features into our feature file."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from vda.datasets.features import read_features
from vda.errors import InputError
from vda.extractors.store import write_shard
from vda.progress import track

# The published files of one family come from one detector.
FAMILIES = {
    r"features_faster_rcnn_x101_(train|val|test)\.h5": "visdial-x101",
    r"(train|val|test)_btmup_f\.hdf5": "bottom-up-dan",
    r"(train|val)36\.hdf5|\w+_resnet101_faster_rcnn_genome_36\.tsv": "bottom-up-36",
}


@dataclass
class Contents:
    """What a first pass over a file finds."""

    kept: dict[int | str, bytes] = field(default_factory=dict)  # each image, and its digest
    failed: list[int | str] = field(default_factory=list)  # rows of zeros
    skipped: list[int] = field(default_factory=list)  # damaged lines
    most: int = 1
    width: int = 0
    has_boxes: bool = False


def import_features(
    source: Path, store: Path, *, ids: Path | None, collection: str, detector: str | None
) -> tuple[Contents, str]:
    """Read `source` twice, an image at a time. Return its contents and their fingerprint."""
    contents = _survey(source, ids)
    family = (name for pattern, name in FAMILIES.items() if re.fullmatch(pattern, source.name))
    own = hashlib.sha256(b"".join(contents.kept.values())).hexdigest()[:16]
    label = detector or next(family, own)
    fingerprint = f"imported:{label}:{contents.width}{'' if contents.has_boxes else ':no-boxes'}"

    def detections() -> Iterator[tuple[Tensor, Tensor]]:
        waiting = set(contents.kept)
        for image, features, boxes in read_features(source, ids):
            if image in waiting and (features.any() or not len(features)):
                waiting.remove(image)
                yield (
                    torch.tensor(features).reshape(len(features), contents.width),
                    torch.zeros(len(features), 4) if boxes is None else torch.tensor(boxes),
                )

    keys = [_key(image, collection) for image in contents.kept]
    found = track(detections(), f"write {store.parent.name}", len(keys))
    write_shard(store, keys, found, most=contents.most, width=contents.width, extractor=fingerprint)
    return contents, fingerprint


def _survey(source: Path, ids: Path | None) -> Contents:
    contents = Contents()
    for image, features, boxes in track(
        read_features(source, ids, contents.skipped), f"check {source.name}"
    ):
        if len(features):
            if not features.any():
                contents.failed.append(image)
                continue
            form = features.shape[1], boxes is not None
            if contents.width and form != (contents.width, contents.has_boxes):
                raise InputError(
                    f"{source}: image {image} differs from those before it in its features' width, "
                    "or in whether it has boxes. Import each detector's features separately."
                )
            contents.width, contents.has_boxes = form
            contents.most = max(contents.most, len(features))
        digest = hashlib.sha256(features.tobytes()).digest()[:8]
        if contents.kept.setdefault(image, digest) != digest:
            raise InputError(
                f"{source}: image {image} occurs twice, with other features. Keep one."
            )
    if not contents.width:
        raise InputError(f"{source} holds no region features. Check that it is the right one.")
    return contents


def _key(image: int | str, collection: str) -> str:
    """The name by which `PictureIndex` finds the image."""
    if isinstance(image, int) and collection != "coco":
        return f"VisualDialog_{collection}_{image:012d}"
    return str(image)
