"""From a model folder to an `Answerer`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer

from vda.corpus.batches import Reader
from vda.errors import InputError
from vda.formats.records import read_text
from vda.inference.answerer import Answerer
from vda.inference.sight import Seen, Sight
from vda.models import dialog, text, vqa
from vda.nn import DialogModel, VqaModel
from vda.nn.pretrained import word_pieces
from vda.training.model_folder import CAPTIONER, TEXT_ENCODER, Card, load_card, rebuild
from vda.training.precision import place
from vda.training.sentences import FrozenReader

BEAM, CAPTION_TOKENS = 5, 30


def open_answerer(folder: Path, device_name: str, code: Path) -> Answerer:
    if device_name not in ("auto", "cpu", *["cuda"] * torch.cuda.is_available()):
        raise InputError(f"There is no device {device_name!r} here. Choose auto or cpu.")
    device = torch.device("cuda" if device_name != "cpu" and torch.cuda.is_available() else "cpu")
    card = answering_card(folder)
    if (folder / TEXT_ENCODER).is_dir():
        own = {"text_encoder": str(folder / TEXT_ENCODER)}
        card = replace(card, architecture=card.architecture | own)
    blueprint = (vqa if card.task == "vqa" else dialog).find(card.model, code)
    with _whole(folder):
        model, tokenizer = rebuild(folder, card, blueprint), _tokenizer(folder)
        assert isinstance(model, VqaModel | DialogModel)
        place(model, device, card.precision_here)
        sight, captioner = Sight(folder, card, device), find_captioner(folder, card)
        write = _captioning(captioner, device) if captioner else None
        return Answerer(model, card.answers or [], tokenizer, _reader(card, device), sight, write)


def answering_card(folder: Path) -> Card:
    """That of a model that can answer a new question."""
    if not (folder / "model.json").is_file():
        raise InputError(
            f"{folder} is no model folder. Name one such as data/models/dialog/vda/seed0, or one "
            "that `vda export` made."
        )
    with _whole(folder):
        card = load_card(folder)
        if not re.fullmatch(r"[\w-]+", card.model):
            raise ValueError(f"{card.model!r} is no model's name")
    if card.task not in ("vqa", "dialog"):
        raise InputError(f"{folder} is for {card.task}. Name a VQA or a dialog model.")
    if card.model == "prior":
        raise InputError(f"{folder} is a floor that reads annotated question types. Name another.")
    return card


def find_captioner(folder: Path, card: Card) -> Path | None:
    """The one that was exported with the model, or else one that its project trained."""
    projects = (up for up in folder.resolve().parents if up.parts[-2:] == ("data", "models"))
    found = [path.parent for up in projects for path in up.glob("captions/*/*/model.json")]
    found.sort(key=lambda path: (path.parent.name == "no-attention", path))
    with _whole(folder):
        for path in [folder / CAPTIONER, *found]:
            if path.is_dir() and load_card(path).extractor == card.extractor:
                return path
    return None


def _captioning(folder: Path, device: torch.device) -> Callable[[Seen], str]:
    model = rebuild(folder, load_card(folder), text.BLUEPRINT).to(device)
    tokenizer = _tokenizer(folder)

    @torch.no_grad()
    def write(seen: Seen) -> str:
        source = model.source(seen.regions.to(device))
        words = model.language.write(source, beam=BEAM, max_tokens=CAPTION_TOKENS, length_penalty=1)
        return tokenizer.decode(words.tokens[0].tolist())

    return write


def _reader(card: Card, device: torch.device) -> Reader | None:
    if not (name := card.architecture.get("text_encoder")):
        return None
    if card.architecture.get("fine_tune"):
        return partial(word_pieces, name)
    return FrozenReader(name, device)


def _tokenizer(folder: Path) -> Tokenizer:
    content = read_text(folder / "tokenizer.json")
    try:
        return Tokenizer.from_str(content)
    except Exception as error:  # the library raises nothing narrower
        raise ValueError(f"tokenizer.json: {error}") from None


@contextmanager
def _whole(folder: Path) -> Iterator[None]:
    try:
        yield
    except (
        *(OSError, ValueError, LookupError, TypeError, AttributeError),
        *(RuntimeError, SafetensorError),
    ) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{folder} is incomplete or damaged ({reason:.200}). Copy the whole folder again."
        ) from None
