"""A trained model on disk: its weights, its tokenizer, and the JSON that rebuilds it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from vda.errors import InputError
from vda.files import load_json, require_version, save_json
from vda.models.base import Model

VERSION = 1
M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Card:
    model: str
    architecture: dict[str, Any]  # the constructor's arguments
    extractor: str  # the fingerprint of the regions that it was trained on
    answers: list[str] | None  # of a VQA model
    epoch: int  # the one that was chosen


def save_model(folder: Path, model: Model, card: Card, tokenizer: Tokenizer) -> None:
    # Cloned, because safetensors refuses the embedding table that several encoders share.
    weights = {name: value.cpu().clone() for name, value in model.state_dict().items()}
    save_file(weights, folder / "weights.safetensors")
    tokenizer.save(str(folder / "tokenizer.json"))
    save_json(folder / "model.json", {"version": VERSION} | asdict(card), indent=1)


def load_model(folder: Path, models: Mapping[str, type[M]], extractor: str) -> M:
    """The model, ready to evaluate on regions from `extractor`."""
    content = load_json(folder / "model.json")
    require_version(folder / "model.json", content.pop("version", None), VERSION)
    card = Card(**content)
    if card.extractor != extractor:
        raise InputError(
            f"{folder} was trained on regions from {card.extractor}, and these are from "
            f"{extractor}. Train it again."
        )
    model = models[card.model](**card.architecture)
    model.load_state_dict(load_file(folder / "weights.safetensors"))
    return model.eval()
