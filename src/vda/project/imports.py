"""`vda import-features`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from vda.datasets.features import collection_of
from vda.errors import InputError
from vda.extractors.importing import import_features
from vda.extractors.store import SHARD_FILE
from vda.files import require_room
from vda.pipeline.folders import IMPORTED
from vda.settings.loading import PARAMS


def import_store(
    source: Path, name: str | None, ids: Path | None, collection: str | None, detector: str | None
) -> Iterator[str]:
    """Yields what the user should know."""
    if not PARAMS.exists():
        raise InputError(
            f"{PARAMS} is missing. Go to a project's root, or make one with `vda init`."
        )
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", source.resolve().name.partition(".")[0])
    name = name or (stem if stem[:1].isalpha() else f"features{stem}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        raise InputError(f"--name is {name!r}. Use letters, digits, - and _, with a letter first.")
    if os.path.lexists(store := IMPORTED / name / SHARD_FILE):
        raise InputError(f"{store} exists already. Delete its folder, or choose another --name.")
    require_room(store)
    for leftover in store.parent.glob(f".partial-[0-9]*-{SHARD_FILE}"):  # from a killed import
        leftover.unlink()
    collection = collection or collection_of(source)
    found, fingerprint = import_features(
        source, store, ids=ids, collection=collection, detector=detector
    )
    yield (
        f"{store}: {len(found.kept):,} images, with up to {found.most} regions of "
        f"{found.width:,} features, from {fingerprint}"
    )
    if collection != "coco":
        yield f"Its ids are read as VisDial's {collection} images. If wrong, use --collection coco."
    if not found.has_boxes:
        yield "The file lacks the boxes or the images' sizes, so models get no positions."
    if found.skipped:
        lines = ", ".join(f"line {number}" for number in found.skipped[:20])
        yield f"Skipped these damaged lines, since other lines have the same images whole: {lines}"
    if found.failed:
        names = ", ".join(map(str, found.failed))
        yield f"Left out, since their features are all zero: {names}"
    yield f"To use it, set regions.extractor to imported, and add {name} to regions.stores."
