"""The feature files: HDF5 shards, memory-mapped so that they never have to fit in RAM.

A shard of N images with at most K regions each holds
    keys (N,) text; count (N,) int32; features (N, K, D) float16; boxes (N, K, 4) float16
with zeros past each image's count, and the attributes `version` and `extractor`.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Protocol

import h5py
import numpy as np
import torch
from torch import Tensor

from vda.errors import InputError
from vda.files import atomic, require_version
from vda.nn.batches import Regions

VERSION = 1
SHARD_FILE = "regions.h5"
BLOCK = 64  # images that are written together

Found = Iterable[tuple[Tensor, Tensor]]  # features and boxes


def write_shard(
    path: Path, keys: Sequence[str], found: Found, *, most: int, width: int, extractor: str
) -> None:
    """Write a whole shard. `found` yields the features and the boxes of each of `keys`."""
    with atomic(path) as partial:
        fill_shard(partial, keys, lambda _: found, most=most, width=width, extractor=extractor)


def fill_shard(
    path: Path,
    keys: Sequence[str],
    find: Callable[[int], Found],
    *,
    most: int,
    width: int,
    extractor: str,
) -> None:
    """Write the shard, or finish it. `find(n)` yields the regions of `keys[n:]`.

    A block's counts reach the disk after its regions, so a count of −1 marks what is left to do.
    """
    if not path.exists() or _fingerprint(path) != extractor:
        _create_empty_shard(path, keys, most, width, extractor)
    with h5py.File(path) as shard:
        unwritten = np.flatnonzero(shard["count"][:] < 0)
        offsets = {name: shard[name].id.get_offset() for name in ("features", "boxes", "count")}
    done = int(unwritten[0]) // BLOCK * BLOCK if len(unwritten) else len(keys)
    pending = zip(keys[done:], find(done), strict=True)
    with path.open("r+b") as file:
        for start in range(done, len(keys), BLOCK):
            arrays = _padded(list(islice(pending, BLOCK)), most, width)
            for name, array in zip(offsets, arrays, strict=True):
                file.seek(offsets[name] + start * array[0].nbytes)
                file.write(array.data)
                file.flush()
                os.fsync(file.fileno())


def _create_empty_shard(
    path: Path, keys: Sequence[str], most: int, width: int, extractor: str
) -> None:
    """Create an empty shard. It uses a Python file, so that a full disk raises a plain OSError."""
    with atomic(path) as partial, partial.open("w+b") as file, h5py.File(file, "w") as shard:
        shard.attrs.update(version=VERSION, extractor=extractor)
        shard.create_dataset("keys", data=np.array(keys, object), dtype=h5py.string_dtype())
        shard.create_dataset("count", data=np.full(len(keys), -1, np.int32))
        for name, size in ("features", width), ("boxes", 4):
            array = shard.create_dataset(name, (len(keys), most, size), np.float16)
            if keys:
                array[-1] = 0  # this allocates the array in the file


def _fingerprint(path: Path) -> str:
    with h5py.File(path) as shard:
        return shard.attrs["extractor"]


def _padded(
    block: Sequence[tuple[str, tuple[Tensor, Tensor]]], most: int, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    features, boxes = (np.zeros((len(block), most, size), np.float16) for size in (width, 4))
    counts = np.zeros(len(block), np.int32)
    for row, (key, found) in enumerate(block):
        counts[row] = count = len(found[0])
        features[row, :count], boxes[row, :count] = (part.cpu().half().numpy() for part in found)
        if not np.isfinite(features[row]).all():
            raise InputError(
                f"The features of {key} are not finite in float16. Check regions.weights."
            )
    return features, boxes, counts


class RegionSource(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def extractor(self) -> str: ...

    def rows(self, keys: Iterable[str]) -> np.ndarray:
        """The row of each image."""

    def read(self, rows: np.ndarray) -> Regions: ...


class RegionStore:
    def __init__(self, shards: Iterable[Path]) -> None:
        self.keys: list[str] = []
        self._shards: list[tuple[np.ndarray, np.ndarray]] = []  # features and boxes
        self._most, counts, first = 0, [], None
        for path in shards:
            with _open(path) as file:
                require_version(path, file.attrs.get("version"), VERSION)
                if first and file.attrs["extractor"] != self.extractor:
                    raise InputError(
                        f"{path} comes from another extractor ({file.attrs['extractor']}) than "
                        f"{first} ({self.extractor}). Use one. If imported files do share their "
                        "detector, import them with the same --detector."
                    )
                self.extractor: str = file.attrs["extractor"]
                _, most, self.width = file["features"].shape
                first, self._most = first or path, max(most, self._most)
                if len(file["keys"]):
                    self.keys += list(file["keys"].asstr()[:])
                    counts.append(file["count"][:])
                    self._shards.append((_map(path, file["features"]), _map(path, file["boxes"])))
        self._row_of = {key: row for row, key in enumerate(self.keys)}
        if len(self._row_of) < len(self.keys):
            twice = next(key for row, key in enumerate(self.keys) if self._row_of[key] != row)
            raise InputError(
                f"Two of regions.stores hold image {twice}. Keep one, or import VisDial's own "
                "images with --collection val2018 or test2018."
            )
        self._starts = np.cumsum([0, *map(len, counts)])
        self._counts = np.concatenate(counts)

    def rows(self, keys: Iterable[str]) -> np.ndarray:
        try:
            return np.array([self._row_of[key] for key in keys])
        except KeyError as key:
            raise InputError(f"The feature files lack {key}. Extract the regions again.") from None

    def read(self, rows: np.ndarray) -> Regions:
        features = np.zeros((len(rows), self._most, self.width), np.float16)
        boxes = np.zeros((len(rows), self._most, 4), np.float16)
        shard_of = np.searchsorted(self._starts, rows, side="right") - 1
        for shard in np.unique(shard_of):
            here = shard_of == shard
            for out, stored in zip((features, boxes), self._shards[shard], strict=True):
                out[here, : stored.shape[1]] = stored[rows[here] - self._starts[shard]]
        # An image with no detection keeps one empty region, so that attention has a place to go.
        mask = np.arange(self._most) < self._counts[rows, None].clip(min=1)
        return Regions(*map(torch.from_numpy, (features, boxes, mask)))


class Blind:
    """Replaces the feature files when there are no images: each image is one empty region."""

    width = 0
    extractor = "none"

    def rows(self, keys: Iterable[str]) -> np.ndarray:
        return np.zeros(len(list(keys)), np.int64)

    def read(self, rows: np.ndarray) -> Regions:
        n = len(rows)
        return Regions(
            torch.zeros(n, 1, 0), torch.zeros(n, 1, 4), torch.ones(n, 1, dtype=torch.bool)
        )


def _open(path: Path) -> h5py.File:
    try:
        return h5py.File(path)
    except OSError:
        raise InputError(
            f"{path} is missing or damaged. Make it with `vda import-features`, or correct "
            "regions.stores."
        ) from None


def _map(path: Path, dataset: h5py.Dataset) -> np.ndarray:
    return np.memmap(path, dataset.dtype, "r", dataset.id.get_offset(), dataset.shape)
