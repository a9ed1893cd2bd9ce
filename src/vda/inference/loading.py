"""From a model folder to an `Answerer`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer

from vda.datasets.records import read_text
from vda.errors import InputError
from vda.inference.answerer import Answerer
from vda.inference.in_batches import InBatches
from vda.inference.in_words import InWords
from vda.inference.pictures import PictureReader, Seen
from vda.models import text
from vda.models.catalog import find
from vda.models.names import DEFAULT_VLM
from vda.nn import DialogModel, VqaModel
from vda.ops.devices import choose_device
from vda.training.model_folder import CAPTIONER, TEXT_ENCODER, VLM, Card, load_card, rebuild
from vda.training.precision import place

BEAM, CAPTION_TOKENS = 5, 30


def open_answerer(folder: Path, device_name: str, code: Path, task: str = "dialog") -> Answerer:
    """`task` is for a pretrained model that no project has stored."""
    device = choose_device(device_name)
    if task not in ("vqa", "dialog"):
        raise InputError(f"There is no task {task!r}. Choose vqa or dialog.")
    if name := _pretrained_name(folder):
        model = place(
            find(task, "vlm", Path(__file__)).build({"vlm": name, "tiles": False}), device, "auto"
        )
        return Answerer(
            InWords(model, name), PictureReader(model, folder, Card("vlm", {}, "none")), None, ""
        )
    card = answering_card(folder)
    base = card.architecture.get(VLM)
    for part in (part for part in (TEXT_ENCODER, VLM) if (folder / part).is_dir()):  # of an export
        card = replace(card, architecture=card.architecture | {part: str(folder / part)})
    blueprint = find(card.task, card.model, code)
    if "question types" in blueprint.kind.asks_for:
        raise InputError(f"{folder} is a floor that reads annotated question types. Name another.")
    with _whole(folder):
        model, tokenizer = rebuild(folder, card, blueprint), _tokenizer(folder)
        assert isinstance(model, VqaModel | DialogModel)
        place(model, device, card.precision_here)
        reader, captioner = PictureReader(model, folder, card), find_captioner(folder, card)
        write = _captioning(captioner, device) if captioner else None
        if base and not blueprint.own:
            return Answerer(InWords(model, base), reader, write, card.data if card.epoch else "")
        return Answerer(InBatches(model, card.answers or [], tokenizer), reader, write, card.data)


def _pretrained_name(folder: Path) -> str | None:
    """As on the hub, or a folder that transformers has saved. "vlm" is the default one."""
    if folder.exists():
        is_theirs = (folder / "config.json").is_file() and not (folder / "model.json").exists()
        return str(folder) if is_theirs else None
    if folder == Path("vlm"):
        return DEFAULT_VLM
    is_named = re.fullmatch(r"\w[\w.-]*/[\w.-]+", folder.as_posix()) and not folder.parent.exists()
    return folder.as_posix() if is_named else None


def answering_card(folder: Path) -> Card:
    """That of a model that can answer a new question."""
    if not (folder / "model.json").is_file():
        raise InputError(
            f"{folder} is no model folder. Name one such as data/models/dialog/vda/seed0, one "
            f"that `vda export` made, or a pretrained model such as {DEFAULT_VLM}."
        )
    with _whole(folder):
        card = load_card(folder)
        if not re.fullmatch(r"[\w-]+", card.model):
            raise ValueError(f"{card.model!r} is no model's name")
    if card.task not in ("vqa", "dialog"):
        raise InputError(f"{folder} is for {card.task}. Name a VQA or a dialog model.")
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
