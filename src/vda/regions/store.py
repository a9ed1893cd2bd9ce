"""The region store: HDF5 shards, memory-mapped so that they never have to fit in RAM.

A shard of N pictures with at most K regions each holds
    keys (N,) text; count (N,) int32; features (N, K, D) float16; boxes (N, K, 4) float16
with zeros past each picture's count, and the attributes `version` and `extractor`.
"""

from collections.abc import Iterable, Sequence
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


def write_shard(
    path: Path,
    keys: Sequence[str],
    detections: Iterable[tuple[Tensor, Tensor]],
    *,
    most: int,
    width: int,
    extractor: str,
) -> None:
    """`detections` yields the features and the boxes of each of `keys`."""
    with atomic(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(version=VERSION, extractor=extractor)
        file.create_dataset("keys", data=np.array(keys, object), dtype=h5py.string_dtype())
        counts = file.create_dataset("count", (len(keys),), np.int32)
        arrays = [
            file.create_dataset(name, (len(keys), most, size), np.float16)
            for name, size in (("features", width), ("boxes", 4))
        ]
        for row, found in zip(range(len(keys)), detections, strict=True):
            counts[row] = len(found[0])
            for array, values in zip(arrays, found, strict=True):
                padded = np.zeros(array.shape[1:], np.float16)
                padded[: len(values)] = values.cpu().numpy()
                array[row] = padded


class RegionSource(Protocol):
    width: int
    extractor: str

    def rows(self, keys: Iterable[str]) -> np.ndarray:
        """The row of each picture."""

    def read(self, rows: np.ndarray) -> Regions: ...


class RegionStore:
    def __init__(self, shards: Iterable[Path]) -> None:
        keys, counts, extractors = [], [], set()
        self._shards: list[tuple[np.ndarray, np.ndarray]] = []  # features and boxes
        for path in shards:
            with h5py.File(path) as file:
                require_version(path, file.attrs.get("version"), VERSION)
                extractors.add(file.attrs["extractor"])
                if len(extractors) > 1:
                    raise InputError(
                        f"{path} comes from another extractor than the shards before it. "
                        "Extract them all again."
                    )
                self._most, self.width = file["features"].shape[1:]
                if len(file["keys"]):
                    keys += list(file["keys"].asstr()[:])
                    counts.append(file["count"][:])
                    self._shards.append((_map(path, file["features"]), _map(path, file["boxes"])))
        [self.extractor] = extractors
        self._row_of = {key: row for row, key in enumerate(keys)}
        self._starts = np.cumsum([0, *map(len, counts)])
        self._counts = np.concatenate(counts)

    def rows(self, keys: Iterable[str]) -> np.ndarray:
        try:
            return np.array([self._row_of[key] for key in keys])
        except KeyError as key:
            raise InputError(f"The region store lacks {key}. Extract the regions again.") from None

    def read(self, rows: np.ndarray) -> Regions:
        features = np.empty((len(rows), self._most, self.width), np.float16)
        boxes = np.empty((len(rows), self._most, 4), np.float16)
        shard_of = np.searchsorted(self._starts, rows, side="right") - 1
        for shard in np.unique(shard_of):
            here = shard_of == shard
            for out, stored in zip((features, boxes), self._shards[shard], strict=True):
                out[here] = stored[rows[here] - self._starts[shard]]
        # A picture with no detection keeps one empty region, so that attention has a place to go.
        mask = np.arange(self._most) < self._counts[rows, None].clip(min=1)
        return Regions(*map(torch.from_numpy, (features, boxes, mask)))


class Blind:
    """Stands in for a store when there are no pictures: all have the same single, empty region."""

    width = 0
    extractor = "none"

    def rows(self, keys: Iterable[str]) -> np.ndarray:
        return np.zeros(len(list(keys)), np.int64)

    def read(self, rows: np.ndarray) -> Regions:
        n = len(rows)
        return Regions(
            torch.zeros(n, 1, 0), torch.zeros(n, 1, 4), torch.ones(n, 1, dtype=torch.bool)
        )


def _map(path: Path, dataset: h5py.Dataset) -> np.ndarray:
    return np.memmap(path, dataset.dtype, "r", dataset.id.get_offset(), dataset.shape)
