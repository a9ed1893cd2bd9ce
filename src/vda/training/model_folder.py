"""A trained model on disk: its weights, its tokenizer, and the JSON that rebuilds it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from safetensors.torch import load_file, save
from tokenizers import Tokenizer

from vda.corpus.tokenizer import save_tokenizer
from vda.errors import InputError
from vda.files import load_json, require_version, save_json, write_bytes
from vda.models.blueprint import Blueprint
from vda.nn.model import Model

VERSION = 1
EXTRACTOR, TEXT_ENCODER, CAPTIONER = "extractor", "text_encoder", "captioner"  # optional parts
M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Card:
    model: str
    architecture: dict[str, Any]  # the constructor's arguments
    extractor: str  # the fingerprint of the regions that it was trained on
    answers: list[str] | None = None  # a VQA model's, or the commonest that a dialog model saw
    epoch: int = 0  # the one that was chosen
    task: str = ""  # vqa, dialog, captions or translation
    regions: dict[str, Any] | None = None  # the settings of its extractor
    precision: str = "float32"  # in which it was trained
    hardware: str = ""

    @property
    def precision_here(self) -> str:
        """That of its training, if this machine has it."""
        return "float32" if self.precision == "float32" else "auto"


def save_model(folder: Path, model: Model, card: Card, tokenizer: Tokenizer) -> None:
    state = model.state_dict()
    weights = {name: state[name].cpu().clone() for name in _stored_as(model).values()}
    write_bytes(folder / "weights.safetensors", save(weights))
    save_tokenizer(tokenizer, folder / "tokenizer.json")
    save_json(folder / "model.json", {"version": VERSION} | asdict(card), indent=1)


def load_card(folder: Path) -> Card:
    content = load_json(folder / "model.json")
    require_version(folder / "model.json", content.pop("version", None), VERSION)
    return Card(**content)


def load_model(folder: Path, blueprint: Blueprint[M], extractor: str) -> M:
    """The model, ready to evaluate on regions from `extractor`."""
    card = load_card(folder)
    if card.extractor != extractor:
        raise InputError(
            f"{folder} was trained on regions from {card.extractor}, and these are from "
            f"{extractor}. Train it again."
        )
    return rebuild(folder, card, blueprint)


def rebuild(folder: Path, card: Card, blueprint: Blueprint[M]) -> M:
    model, weights = blueprint.build(card.architecture), load_file(folder / "weights.safetensors")
    model.load_state_dict({name: weights[stored] for name, stored in _stored_as(model).items()})
    return model.eval()


def _stored_as(model: Model) -> dict[str, str]:
    """Weights that several parts share are stored once, under their first name."""
    first: dict[int, str] = {}
    state = model.state_dict(keep_vars=True)
    return {name: first.setdefault(id(value), name) for name, value in state.items()}
