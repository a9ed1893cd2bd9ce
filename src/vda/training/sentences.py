"""A frozen text encoder's vectors: each distinct sentence is encoded once, for all jobs."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock

from vda.files import atomic
from vda.formats.hub import model_files
from vda.nn.pretrained import Backbone, from_hub, word_pieces
from vda.progress import track

PER_FILE = 8192
PROBE = "Isn't the Café's 2nd DOG red?"  # shows a tokenizer's case, accents and special pieces
UNSHAPED = ("model_type", "hidden_act", "num_attention_heads")  # settings that no weight shows


def encoder_fingerprint(architecture: Mapping[str, Any]) -> str | None:
    """Of what a model reads from its text encoder. A fine-tuned one has the weights itself.

    It hashes what is loaded and not the files, so saving an encoder again changes nothing.
    """
    if not (name := architecture.get("text_encoder")):
        return None
    tokenizer, config = from_hub("AutoTokenizer", name), from_hub("AutoConfig", name)
    facts = [sorted(tokenizer.get_vocab().items()), tokenizer(PROBE).input_ids]
    facts += [getattr(config, key, None) for key in UNSHAPED]
    digest = hashlib.sha256(json.dumps(facts).encode())
    if not architecture.get("fine_tune"):
        with torch.random.fork_rng(devices=[]):
            state = Backbone(name).state_dict()
        for key in sorted(state):
            if ".pooler." not in key:  # never used, and random where the files lack it
                digest.update(state[key].contiguous().numpy().data)
    return digest.hexdigest()[:32]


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
        files = model_files(name)
        contents = hashlib.sha256(b"" if files else name.encode())
        for path in files:
            with path.open("rb") as file:
                contents.update(hashlib.file_digest(file, "sha256").digest())
        self._folder = cache / contents.hexdigest()[:16]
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
