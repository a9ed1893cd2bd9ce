"""A model that a job has trained, ready for the next job."""

from pathlib import Path
from typing import Any, NamedTuple

import torch

from vda.data.prepared import Extras
from vda.data.sources import Sources
from vda.extractors.store import RegionSource
from vda.models.catalog import find
from vda.training.model_folder import Card, load_card, load_model
from vda.training.precision import place


class Trained(NamedTuple):
    model: Any
    card: Card
    own: Path | None  # its file, if the user wrote it
    store: RegionSource
    extras: Extras


def open_trained(
    folder: Path, own: Path, sources: Sources, device: torch.device, precision: str
) -> Trained:
    """Load a model. `own` is the folder of the user's models. NAME-dense's card names NAME."""
    card = load_card(folder)
    blueprint = find(card.task, card.model, own)
    store = sources.regions(blueprint.kind)
    model = place(load_model(folder, blueprint, store.extractor), device, precision)
    return Trained(model, card, blueprint.own, store, sources.extras(model, card.architecture))
