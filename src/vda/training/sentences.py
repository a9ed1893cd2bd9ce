"""A frozen text encoder's vectors: each distinct sentence is encoded once, for all jobs."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock

from vda.files import atomic
from vda.nn.pretrained import Backbone, word_pieces
from vda.progress import track

PER_FILE = 8192


class FrozenReader:
    """Sentences to their vectors, (len(texts), E), in float16."""

    def __init__(self, name: str, device: torch.device) -> None:
        self.name, self.backbone, self._device = name, Backbone(name).eval(), device

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        pieces = torch.from_numpy(word_pieces(self.name, texts))
        with torch.autocast(self._device.type, enabled=False):
            return self.backbone.to(self._device)(pieces).half().cpu().numpy()


class SentenceVectors:
    """The `corpus` is encoded as a whole, so no vector depends on which job asks for it first."""

    def __init__(self, name: str, corpus: Sequence[str], cache: Path, device: torch.device) -> None:
        self._read = FrozenReader(name, device)
        weights = hashlib.sha256()
        for value in self._read.backbone.state_dict().values():
            weights.update(value.numpy().data)
        self._folder = cache / weights.hexdigest()[:16]
        self._folder.mkdir(parents=True, exist_ok=True)
        self._vectors: dict[str, np.ndarray] = {}
        self._add(corpus)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """(len(texts), E), in float16."""
        self._add(texts)
        return np.stack([self._vectors[text] for text in texts])

    def _add(self, texts: Sequence[str]) -> None:
        new = sorted(set(texts) - self._vectors.keys())
        starts = range(0, len(new), PER_FILE)
        for start in track(starts, "encode sentences", len(starts)):
            chunk = new[start : start + PER_FILE]
            self._vectors.update(zip(chunk, self._cached(chunk), strict=True))

    def _cached(self, texts: list[str]) -> np.ndarray:
        path = self._folder / f"{hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:32]}.npy"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with atomic(path) as partial:
                    np.save(partial, self._read(texts))
        return np.asarray(np.load(path, mmap_mode="r"))
