"""Loading an `Answerer` from a model's name or folder."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer

from vda.asking.requests import Responder, Shown
from vda.asking.wording import Wording
from vda.datasets.records import read_text
from vda.errors import InputError
from vda.inference.answerer import Answerer
from vda.inference.pictures import PictureReader
from vda.inference.trained import TrainedModel
from vda.models import text
from vda.models.catalog import find
from vda.models.names import DEFAULT_VLM, Tiles, function_file, is_served
from vda.models.vlm.opening import open_chat_model
from vda.nn import DialogModel, VqaModel
from vda.ops.devices import choose_device, dtype_for
from vda.training.model_folder import CAPTIONER, TEXT_ENCODER, VLM, Card, load_card, rebuild
from vda.training.precision import place

BEAM, CAPTION_TOKENS = 5, 30


@dataclass(frozen=True)
class ChatOptions:
    """The user's options for a chat model. None keeps the default or the stored value."""

    prompt: str | None = None
    max_tokens: int | None = None
    tiles: Tiles | None = None
    parallel: int | None = None
    precision: str | None = None
    check_history: bool = False

    @property
    def arguments(self) -> dict[str, Any]:
        given: dict[str, Any] = dict.fromkeys(["question_prompt", "dialog_prompt"], self.prompt)
        given |= {"max_tokens": self.max_tokens, "tiles": self.tiles}
        return {name: value for name, value in given.items() if value is not None}


NO_OPTIONS = ChatOptions()


def open_answerer(
    name: str, device_name: str, code: Path, task: str = "dialog", options: ChatOptions = NO_OPTIONS
) -> Answerer:
    """Open any model. `task` is used only for a chat model that no project has stored."""
    device = choose_device(device_name)
    if task not in ("vqa", "dialog"):
        raise InputError(f"There is no task {task!r}. Choose vqa or dialog.")
    if options.tiles not in (None, "auto", True, False):
        raise InputError(f'tiles is {options.tiles!r}. Choose "auto", True or False.')
    if not (chat_name := name if _runs_elsewhere(name) else _pretrained_name(Path(name))):
        return _with_check(_open_folder(Path(name), device, code, options), options)
    tiles = (arguments := options.arguments).pop("tiles", "auto")
    model = open_chat_model(chat_name, Wording(**arguments), tiles, parallel=options.parallel)
    model.place(device, dtype_for(options.precision or "auto", device, or_float16=True))
    return _with_check(Answerer(model, task), options)


def checked(model: Responder) -> Responder:
    """The same model behind the gate that checks its history against the image."""
    from vda.models.vlm.checked import CheckedModel  # late, since it loads transformers

    return model if isinstance(model, CheckedModel) else CheckedModel(model)


def _with_check(answerer: Answerer, options: ChatOptions) -> Answerer:
    return Answerer(checked(answerer.model), answerer.task) if options.check_history else answerer


def _open_folder(folder: Path, device: torch.device, code: Path, options: ChatOptions) -> Answerer:
    card = answering_card(folder)
    for part in (part for part in (TEXT_ENCODER, VLM) if (folder / part).is_dir()):  # of an export
        card = replace(card, architecture=card.architecture | {part: str(folder / part)})
    blueprint = find(card.task, card.model, code)
    if "question types" in blueprint.kind.asks_for:
        raise InputError(
            f"{folder} is a baseline that reads annotated question types. Name another."
        )
    if not blueprint.own and (base := card.architecture.get(VLM)):
        if _runs_elsewhere(str(base)):
            raise InputError(
                f"{folder} only stands for {base}, and a folder may neither run code nor send "
                "images to a server. Name that model itself."
            )
        card = replace(card, architecture=card.architecture | options.arguments)
    with _reporting_damage(folder):
        model, tokenizer = rebuild(folder, card, blueprint), _tokenizer(folder)
        assert isinstance(model, VqaModel | DialogModel)
        if chat := place(model, device, options.precision or card.precision_here).responder:
            chat.name, chat.folder = str(folder), folder
            return Answerer(chat, card.task, data=card.data if card.epoch else "")
        reader, captioner = PictureReader(model, folder, card), find_captioner(folder, card)
        write = _captioning(captioner, device, reader) if captioner else None
        trained = TrainedModel(folder, model, card, tokenizer, reader)
        return Answerer(trained, card.task, write, card.data)


def _runs_elsewhere(name: str) -> bool:
    return is_served(name) or bool(function_file(name))


def _pretrained_name(folder: Path) -> str | None:
    """A Hugging Face name or a transformers folder, or else None. "vlm" is the default model."""
    if folder.exists():
        is_pretrained = (folder / "config.json").is_file() and not (folder / "model.json").exists()
        return str(folder) if is_pretrained else None
    if folder == Path("vlm"):
        return DEFAULT_VLM
    is_named = re.fullmatch(r"\w[\w.-]*/[\w.-]+", folder.as_posix()) and not folder.parent.exists()
    return folder.as_posix() if is_named else None


def answering_card(folder: Path) -> Card:
    """The card of the model, after checking that it can answer a new question."""
    if not (folder / "model.json").is_file():
        raise InputError(
            f"{folder} is not a model folder. Name one such as data/models/dialog/vda/seed0, a "
            f"pretrained model such as {DEFAULT_VLM}, NAME@http://HOST:PORT/v1 for a server, or "
            "FILE.py:FUNCTION."
        )
    with _reporting_damage(folder):
        card = load_card(folder)
        if not re.fullmatch(r"[\w-]+", card.model):
            raise ValueError(f"{card.model!r} is not a model's name")
    if card.task not in ("vqa", "dialog"):
        raise InputError(f"{folder} is for {card.task}. Name a VQA or a dialog model.")
    return card


def find_captioner(folder: Path, card: Card) -> Path | None:
    """The captioner that was exported with the model, or else one that its project trained."""
    projects = (up for up in folder.resolve().parents if up.parts[-2:] == ("data", "models"))
    found = [path.parent for up in projects for path in up.glob("captions/*/*/model.json")]
    found.sort(key=lambda path: (path.parent.name == "no-attention", path))
    with _reporting_damage(folder):
        for path in [folder / CAPTIONER, *found]:
            if path.is_dir() and load_card(path).extractor == card.extractor:
                return path
    return None


def _captioning(folder: Path, device: torch.device, read: PictureReader) -> Callable[[Shown], str]:
    model = rebuild(folder, load_card(folder), text.BLUEPRINT).to(device)
    tokenizer = _tokenizer(folder)

    @torch.no_grad()
    def write(image: Shown) -> str:
        source = model.source(read(image).regions.to(device))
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
def _reporting_damage(folder: Path) -> Iterator[None]:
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
