"""A model's inputs besides token ids and regions: strings, images and its prepared values.

Prepared values are cached on disk, so each is computed once for all jobs.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from filelock import FileLock
from PIL import Image

from vda.datasets.embedded import embedded_name
from vda.datasets.pictures import open_picture
from vda.errors import InputError
from vda.files import atomic, hash_of, hash_of_file
from vda.nn.batches import Pictures
from vda.nn.model import Model
from vda.ops.devices import device_of, same_draws
from vda.progress import track

PER_FILE = 8192  # sentences
SAMPLE_SENTENCES = ["Is the 2nd Café red?"]

Prepare = Callable[[Any], np.ndarray]


class PictureSource(Protocol):
    def prepare(self, keys: Iterable[str]) -> None:
        """Compute now what `read` will need, since `read` runs in a thread during training."""

    def read(self, keys: Sequence[str]) -> Pictures: ...


@dataclass(frozen=True)
class Extras:
    strings: bool = False
    sentences: Prepare | None = None  # N sentences -> (N, ...)
    pictures: PictureSource | None = None
    told: bool = False  # whether the model is told which history entries to read
    posed: bool = False  # whether a question's string has its options and its hint
    cache: Path | None = None  # where a chat model keeps work for other jobs


def prepared(model: Model[Any], method: str, subject: Any) -> np.ndarray | None:
    """The result of one of the model's two prepare methods, in eval mode and without autocast."""
    training, autocast = model.training, torch.autocast(device_of(model).type, enabled=False)
    with torch.no_grad(), same_draws(model), autocast:
        found = getattr(model.eval(), method)(subject)
    model.train(training)
    if found is None:
        return None
    found = torch.as_tensor(found).cpu()
    return (found.float() if found.dtype == torch.bfloat16 else found).numpy()


def live_extras(model: Model[Any], pictures: PictureSource | None = None) -> Extras:
    """The model's extra inputs, computed without a cache."""
    sentences: Any = partial(prepared, model, "prepare_sentences")
    prepares = sentences(SAMPLE_SENTENCES) is not None
    return Extras("strings" in model.asks_for, sentences if prepares else None, pictures)


def cached_extras(
    model: Model[Any],
    identity: Any,
    cache: Callable[[], Path],
    corpus: Callable[[], list[str]],
    root: Path,
) -> Extras:
    """The model's extra inputs, cached on disk.

    Models with the same `identity` share a cache, if they also give the same result on a sample.
    So no job reads what was prepared with other weights, even where only the model knows of them.
    """

    def cached(method: str, sample: Any) -> tuple[Prepare, Path] | None:
        if (found := prepared(model, method, sample)) is None:
            return None

        def prepare(subject: Any) -> np.ndarray:
            values: Any = prepared(model, method, subject)
            shape = (len(subject), *found.shape[1:]) if isinstance(subject, list) else found.shape
            if values.shape != shape:
                raise InputError(
                    f"{type(model).__name__}.{method} gave the shape {values.shape}, where its "
                    f"result for a sample calls for {shape}. Pad its results to one fixed shape."
                )
            return values

        return prepare, cache() / hash_of([method, identity, found.tobytes().hex()])

    sentences, pictures = None, None
    if found := cached("prepare_sentences", SAMPLE_SENTENCES):
        # The corpus is prepared as a whole, so no value depends on which job asks for it first.
        sentences = SentenceCache(*found)
        sentences.add(corpus())
    if "pictures" in model.asks_for:
        pictures = PictureFiles(root, cached("prepare_picture", _sample_picture()))
    if folder := cache() if model.responder else None:
        model.use_cache(folder)
    strings = "strings" in model.asks_for
    return Extras(
        strings, sentences, pictures, model.reads_turn_labels, model.reads_options, folder
    )


class SentenceCache:
    def __init__(self, prepare: Prepare, folder: Path) -> None:
        self._prepare, self._folder = prepare, folder
        self._values: dict[str, np.ndarray] = {}

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        self.add(texts)
        return np.stack([self._values[text] for text in texts])

    def add(self, texts: Sequence[str]) -> None:
        new = sorted(set(texts) - self._values.keys())
        starts = range(0, len(new), PER_FILE)
        for start in track(starts, "prepare the sentences", len(starts)):
            chunk = new[start : start + PER_FILE]
            path = _cached_file(self._folder, hash_of(chunk), partial(self._prepare, chunk))
            self._values.update(zip(chunk, np.asarray(np.load(path, mmap_mode="r")), strict=True))


class PictureFiles:
    """The images under `root`. The cache identifies each by its file's contents."""

    def __init__(self, root: Path, cached: tuple[Prepare, Path] | None) -> None:
        self._root, self._cached = root, cached
        self._paths: dict[str, Path] = {}

    def prepare(self, keys: Iterable[str]) -> None:
        if not self._cached:
            return
        (prepare, folder), new = self._cached, sorted(set(keys) - self._paths.keys())

        def compute(file: Path) -> np.ndarray:
            return prepare(open_picture(file))

        for key in track(new, "prepare the images", len(new)):
            file = self._root / key
            digest = hash_of(inside) if (inside := embedded_name(file)) else hash_of_file(file)
            self._paths[key] = _cached_file(folder, digest, partial(compute, file))

    def read(self, keys: Sequence[str]) -> Pictures:
        openers = tuple(partial(open_picture, self._root / key) for key in keys)
        if not self._cached:
            return Pictures(openers)
        values = np.stack([np.load(self._paths[key]) for key in keys])
        return Pictures(openers, torch.from_numpy(values))


def _cached_file(folder: Path, name: str, compute: Callable[[], np.ndarray]) -> Path:
    """The path of the cached result. Among parallel jobs, one computes it and the others wait."""
    path = folder / name[:2] / f"{name}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name("lock")):
            if not path.exists():
                with atomic(path) as unfinished:
                    np.save(unfinished, compute())
    return path


def _sample_picture() -> Image.Image:
    return Image.fromarray(np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype="u1"))
