"""Preparing a new image in the same way as the pipeline does for a model's batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch.nn.utils.rnn import pad_sequence

from vda.asking.requests import Shown
from vda.data.prepared import prepared
from vda.errors import InputError
from vda.extractors.catalog import MODULES
from vda.extractors.extraction import open_extractor
from vda.extractors.extractor import Extractor
from vda.extractors.store import Blind
from vda.nn import Pictures, Regions
from vda.nn.model import Model
from vda.ops.devices import device_of, dtype_for
from vda.training.model_folder import EXTRACTOR, Card


@dataclass(frozen=True, eq=False)
class Seen(Shown):
    """An image, with the features that a trained model reads."""

    regions: Regions
    extractor: str
    picture: Pictures | None = None  # for a model that asks for it
    prepared_by: object = None  # the model that prepared `picture`

    @property
    def width(self) -> int:
        return self.regions.features.shape[-1]


UNSEEN = Seen("", Image, Blind().read(np.zeros(1)), "none")  # what a blind model reads


class SeenRegions:
    """Acts as a feature file for the batches. An image's key is its index."""

    def __init__(self, seen: Sequence[Seen]) -> None:
        self._seen, self.width, self.extractor = seen, seen[0].width, seen[0].extractor

    def rows(self, keys: Iterable[str]) -> np.ndarray:
        return np.array([*map(int, keys)])

    def read(self, rows: np.ndarray) -> Regions:
        regions = [self._seen[row].regions for row in rows]
        parts = zip(*((r.features[0], r.boxes[0], r.mask[0]) for r in regions), strict=True)
        return Regions(*(pad_sequence([*part], batch_first=True) for part in parts))


class SeenPictures:
    """Gives the batches the images themselves. An image's key is its index."""

    def __init__(self, seen: Sequence[Seen]) -> None:
        self._pictures = [one.picture for one in seen if one.picture]

    def prepare(self, keys: Iterable[str]) -> None:
        """Do nothing, since the images are already prepared."""

    def read(self, keys: Sequence[str]) -> Pictures:
        chosen = [self._pictures[int(key)] for key in keys]
        values = [one.prepared for one in chosen if one.prepared is not None]
        return Pictures(
            tuple(one.openers[0] for one in chosen), torch.cat(values) if values else None
        )


class PictureReader:
    def __init__(self, model: Model[Any], folder: Path, card: Card) -> None:
        blind = card.extractor == "none"
        self._extractor = None if blind else _extractor(folder, card, device_of(model))
        self._fingerprint = card.extractor
        self._asking = model if "pictures" in model.asks_for else None

    def __call__(self, picture: Shown) -> Seen:
        if isinstance(picture, Seen):
            if (picture.extractor, picture.prepared_by) != (self._fingerprint, self._asking):
                raise InputError("These regions come from another extractor. Pass the image.")
            return picture
        parts = (
            self._regions(image := picture.open()),
            self._fingerprint,
            self._prepared_image(image),
        )
        return Seen(picture.key, picture.open, *parts, self._asking)

    def _regions(self, image: Image) -> Regions:
        """The regions as in a feature file: float16, and one empty region if none was found."""
        if self._extractor is None:
            return Blind().read(np.zeros(1))
        [found] = self._extractor([image])
        features, boxes = (x if len(x) else x.new_zeros(1, x.shape[1]) for x in found)
        mask = torch.ones(1, len(boxes), dtype=torch.bool)
        return Regions(features[None].cpu().half(), boxes[None].cpu().half(), mask)

    def _prepared_image(self, image: Image) -> Pictures | None:
        if self._asking is None:
            return None
        values = prepared(self._asking, "prepare_picture", image)
        stacked = None if values is None else torch.from_numpy(values[None])
        return Pictures((image.copy,), stacked)


def _extractor(folder: Path, card: Card, device: torch.device) -> Extractor:
    settings = card.regions or {}
    if (name := settings.get("extractor")) not in MODULES:
        raise InputError(
            f"{folder} was trained on regions that are {name or 'unknown'}, which only the "
            "pipeline can supply. Run it on a test split with `vda submit`, or train it with the "
            "detr, the grid or the torchvision extractor."
        )
    own = folder / EXTRACTOR
    if settings["weights"] == "scenes" and not own.is_dir():
        raise InputError(f"{own} is missing. Copy the whole folder.")
    weights = own if own.is_dir() else settings["weights"]
    found = open_extractor(settings, device, dtype_for(card.precision_here, device), weights)
    if found.fingerprint != card.extractor:
        raise InputError(
            f"{folder} was trained on regions from {card.extractor}, and {weights} now gives "
            f"{found.fingerprint}. Restore those weights, or train it again."
        )
    return found
