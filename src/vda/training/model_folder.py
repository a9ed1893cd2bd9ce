"""A trained model on disk: its weights, its tokenizer, and the JSON that rebuilds it."""

import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from safetensors import safe_open
from safetensors.torch import load_file, save
from tokenizers import Tokenizer

from vda.data.tokenizer import save_tokenizer
from vda.errors import InputError
from vda.files import hash_of, hash_of_file, load_json, require_version, save_json, write_bytes
from vda.models.blueprint import Blueprint
from vda.nn.model import Model

VERSION = 1
EXTRACTOR, TEXT_ENCODER, VLM, CAPTIONER = (
    "extractor",
    "text_encoder",
    "vlm",
    "captioner",
)  # optional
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
    text_encoder: str | None = None  # the fingerprint of what it reads of a pretrained model
    data: str = ""  # the name of what it was trained on

    @property
    def precision_here(self) -> str:
        """The precision that the model was trained in, if this machine supports it."""
        return "float32" if self.precision == "float32" else "auto"


def save_model(folder: Path, model: Model, card: Card, tokenizer: Tokenizer) -> None:
    state = model.state_dict()
    weights = {name: state[name].cpu().clone() for name in _stored_as(model).values()}
    save_tokenizer(tokenizer, folder / "tokenizer.json")
    metadata = {"tokenizer": hash_of(load_json(folder / "tokenizer.json"))}
    write_bytes(folder / "weights.safetensors", save(weights, metadata))
    save_json(folder / "model.json", {"version": VERSION} | asdict(card), indent=1)


def load_card(folder: Path) -> Card:
    content = load_json(folder / "model.json")
    require_version(folder / "model.json", content.pop("version", None), VERSION)
    card = Card(**content)
    # Up to 4318d6d, the VQA model vda-plus was what is now vda-ssl.
    was_renamed = (card.task, card.model) == ("vqa", "vda-plus") and "beta" in card.architecture
    return replace(card, model="vda-ssl") if was_renamed else card


def load_model(folder: Path, blueprint: Blueprint[M], extractor: str) -> M:
    """The model, ready to evaluate on regions from `extractor`."""
    card = load_card(folder)
    if card.extractor != extractor and "regions" in blueprint.kind.asks_for:
        raise InputError(
            f"{folder} was trained on regions from {card.extractor}, and these are from "
            f"{extractor}. Train it again."
        )
    return rebuild(folder, card, blueprint)


def rebuild(folder: Path, card: Card, blueprint: Blueprint[M]) -> M:
    _require_own_tokenizer(folder, card)
    model, weights = blueprint.build(card.architecture), load_file(folder / "weights.safetensors")
    if card.text_encoder and card.text_encoder != model.pretrained_fingerprint():
        base = card.architecture.get("vlm")
        raise InputError(
            f"{folder} was trained with another {'base model' if base else 'text encoder'} than "
            f"{base or card.architecture.get('text_encoder', 'its source')} now holds. Restore "
            "that one, or train it again."
        )
    model.load_state_dict({name: weights[stored] for name, stored in _stored_as(model).items()})
    return model.eval()


def _require_own_tokenizer(folder: Path, card: Card) -> None:
    """Check the tokenizer's hash. Older weights have none, so its size and the receipt are used."""
    tokenizer = load_json(path := folder / "tokenizer.json")
    with safe_open(folder / "weights.safetensors", "pt") as weights:
        named = (weights.metadata() or {}).get("tokenizer")
    words = len(tokenizer["model"]["vocab"])
    if named != hash_of(tokenizer) if named else card.architecture.get("words", words) != words:
        raise InputError(
            f"{path} is not the tokenizer that this model was trained with. Copy the whole folder "
            "again."
        )
    if not named and _differs_from_its_receipt(folder, card):
        raise InputError(
            f"{path}, or a file beside it, is not the one that receipt.json records. Copy the "
            "whole folder again, or delete the receipt if you changed a file on purpose."
        )


def _differs_from_its_receipt(folder: Path, card: Card) -> bool:
    """A receipt has one hash for all files, under the paths that they had in their project."""
    names = ["curves.json", "model.json", "tokenizer.json", "weights.safetensors"]
    names += ["source_tokenizer.json"] * (card.task == "translation")
    if (card.regions or {}).items() >= {"extractor": "torchvision", "weights": "scenes"}.items():
        names += [f"{EXTRACTOR}/detector.safetensors", f"{EXTRACTOR}/scores.json"]
    with suppress(OSError, ValueError, LookupError, TypeError):
        receipt = load_json(folder / "receipt.json")
        command = receipt["recipe"]["command"]
        flags = dict(re.findall(r"--(\w+) (\S+)", command))
        suffix = "dense" if command.startswith("vda dense ") else flags.get("gamma")
        stored_as = load_json(folder / "model.json")["model"]
        model = f"{stored_as}-{suffix}" if suffix else stored_as
        home = Path("data/models", card.task, flags.get("split", ""), model, f"seed{flags['seed']}")
        hashes = {(home / name).as_posix(): hash_of_file(folder / name) for name in names}
        return receipt["outputs"] != hash_of(hashes)
    return False


def _stored_as(model: Model) -> dict[str, str]:
    """The stored name of each weight. Shared weights are stored once, under their first name."""
    first: dict[int, str] = {}
    state = model.state_dict(keep_vars=True)
    return {name: first.setdefault(id(value), name) for name, value in state.items()}
