"""Region features that are held in GPU memory."""

from collections.abc import Iterable

import numpy as np
import torch

from vda.extractors.store import RegionSource, RegionStore
from vda.nn.batches import Regions
from vda.ops.host_copies import send
from vda.progress import track

AT_MOST = 0.4  # of the GPU's free memory; the rest is for training
AT_ONCE = 1024  # images


class ResidentStore:
    def __init__(self, store: RegionStore, device: torch.device) -> None:
        self.width, self.extractor, self._store = store.width, store.extractor, store
        every = np.arange(len(store.keys))
        self._parts = [
            part.new_empty((len(every), *part.shape[1:]), device=device)
            for part in vars(store.read(every[:1])).values()
        ]
        starts = range(0, len(every), AT_ONCE)
        for start in track(starts, "load the regions", len(starts)):
            block = vars(store.read(every[start : start + AT_ONCE])).values()
            for part, values in zip(self._parts, block, strict=True):
                part[start : start + AT_ONCE].copy_(values)

    def rows(self, keys: Iterable[str]) -> np.ndarray:
        return self._store.rows(keys)

    def read(self, rows: np.ndarray) -> Regions:
        wanted = send(torch.from_numpy(rows), self._parts[0].device)
        return Regions(*(part.index_select(0, wanted) for part in self._parts))


def resident_if_it_fits(store: RegionSource, device: torch.device) -> RegionSource:
    if device.type != "cuda" or not isinstance(store, RegionStore):
        return store
    size = len(store.keys) * store.read(np.zeros(1, np.int64)).features.nbytes
    free, _ = torch.cuda.mem_get_info(device)
    return ResidentStore(store, device) if size < AT_MOST * free else store
