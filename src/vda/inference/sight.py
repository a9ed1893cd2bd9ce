"""A new picture's regions, as the model's own extractor would have stored them."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from PIL.Image import Image

from vda.errors import InputError
from vda.formats.pictures import open_picture, upright_rgb
from vda.nn import Regions
from vda.regions.extractor import Extractor, Selection
from vda.regions.opening import open_extractor
from vda.regions.store import Blind
from vda.training.devices import dtype_for
from vda.training.model_folder import EXTRACTOR, Card


@dataclass(frozen=True)
class Seen:
    """One picture's regions. To the batches it is a store of that picture alone."""

    regions: Regions
    extractor: str

    @property
    def width(self) -> int:
        return self.regions.features.shape[-1]

    def rows(self, keys: Iterable[str]) -> np.ndarray:
        return Blind().rows(keys)

    def read(self, rows: np.ndarray) -> Regions:
        return self.regions


Picture = str | PathLike[str] | Image | Seen | None


class Sight:
    def __init__(self, folder: Path, card: Card, device: torch.device) -> None:
        self.extractor = None if card.extractor == "none" else _extractor(folder, card, device)

    def __call__(self, picture: Picture) -> Seen:
        if self.extractor is None:
            return Seen(Blind().read(np.zeros(1)), "none")
        if picture is None:
            raise InputError("This model answers questions about a picture. Give it one.")
        if isinstance(picture, Seen):
            if picture.extractor != self.extractor.fingerprint:
                raise InputError("These regions come from another extractor. Pass the picture.")
            return picture
        if not isinstance(picture, Image | str | PathLike):
            raise InputError(
                f"The picture is a {type(picture).__name__}. Pass a path or a PIL image."
            )
        image = upright_rgb(picture) if isinstance(picture, Image) else open_picture(Path(picture))
        [found] = self.extractor([image])
        # As in a store: float16, and one empty region where nothing was found.
        features, boxes = (x if len(x) else x.new_zeros(1, x.shape[1]) for x in found)
        mask = torch.ones(1, len(boxes), dtype=torch.bool)
        regions = Regions(features[None].cpu().half(), boxes[None].cpu().half(), mask)
        return Seen(regions, self.extractor.fingerprint)


def _extractor(folder: Path, card: Card, device: torch.device) -> Extractor:
    settings = card.regions or {}
    if (name := settings.get("extractor")) not in ("detr", "torchvision"):
        raise InputError(
            f"{folder} was trained on regions that are {name or 'unknown'}, which only the "
            "pipeline can supply. Run it on a test split with `vda submit`, or train it with the "
            "detr or the torchvision extractor."
        )
    own = folder / EXTRACTOR
    if settings["weights"] == "scenes" and not own.is_dir():
        raise InputError(f"{own} is missing. Copy the whole folder.")
    select = Selection(settings["least"], settings["most"], settings["threshold"])
    weights = own if own.is_dir() else settings["weights"]
    found = open_extractor(
        name,
        weights,
        settings["short_side"],
        select,
        device,
        dtype_for(card.precision_here, device),
    )
    if found.fingerprint != card.extractor:
        raise InputError(
            f"{folder} was trained on regions from {card.extractor}, and {weights} now gives "
            f"{found.fingerprint}. Restore those weights, or train it again."
        )
    return found
