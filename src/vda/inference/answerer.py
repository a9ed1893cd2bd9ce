"""What `vda.load` returns."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from PIL.Image import Image

from vda.asking.requests import FAILED, Asked, Reply, Request, Responder, Shown
from vda.datasets.pictures import open_picture, upright_rgb
from vda.datasets.visdial import MAX_OPTIONS, MAX_ROUNDS
from vda.errors import InputError

Picture = str | PathLike[str] | Image | Shown | None


class Answerer:
    """Answers one question at a time, with any model. `task` is "vqa" or "dialog"."""

    def __init__(
        self,
        model: Responder,
        task: str,
        captioner: Callable[[Shown], str] | None = None,
        data: str = "",
    ) -> None:
        self.model, self.task, self._captioner = model, task, captioner
        self.sees, self.has_regions = model.sees, model.has_regions
        self.about = f"This model was trained on {data}. " * bool(data) + model.about()

    def unknown_words(self, text: str) -> list[str]:
        """The words that are not in the model's vocabulary, and so all look the same to it."""
        return self.model.unknown_words(_valid_text(text, "The text"))

    def look(self, picture: Picture) -> Shown | None:
        """Preprocess an image. Pass the result in place of the image to avoid repeating that."""
        if not self.sees:
            return None
        if picture is None:
            raise InputError("This model answers questions about an image. Give it one.")
        if isinstance(picture, Shown):
            return self.model.look(picture)
        if not isinstance(picture, Image | str | PathLike):
            raise InputError(
                f"The image is a {type(picture).__name__}. Pass a path or a PIL image."
            )
        image = upright_rgb(picture) if isinstance(picture, Image) else open_picture(Path(picture))
        return self.model.look(Shown.of(image.copy))

    def caption(self, picture: Picture) -> str | None:
        """A caption for the image, or None if the model has no captioner."""
        return self._captioner(seen) if self._captioner and (seen := self.look(picture)) else None

    def ask(
        self,
        picture: Picture,
        question: str,
        *,
        caption: str | None = None,
        history: Sequence[tuple[str, str]] = (),
        candidates: Sequence[str] | None = None,
    ) -> Reply:
        """Answer a question. `history` has earlier (question, answer) pairs; VQA ignores it.

        With no `candidates` the model chooses among the answers that it knows, or writes one.
        """
        history = [_turn(turn) for turn in history or ()]
        if len(history) >= MAX_ROUNDS:
            raise InputError(f"A dialog has at most {MAX_ROUNDS} rounds. Start a new one.")
        if isinstance(candidates, str):
            raise InputError(f"The candidates are one text, {candidates!r:.40}. Pass a list.")
        if candidates is not None and not 1 <= len(candidates) <= MAX_OPTIONS:
            raise InputError(
                f"There are {len(candidates):,} candidates. Give 1 to {MAX_OPTIONS:,}."
            )
        question, caption = (
            _valid_text(question, "The question"),
            _valid_text(caption or "", "The caption"),
        )
        if candidates is not None:
            if self.model.reads_any_text and not self.model.can_rank:
                raise InputError(f"{self.model.name} can only write. Leave out the candidates.")
            candidates = [_valid_text(text, "A candidate") for text in candidates]
        asked = Asked(question, task="vqa")
        if self.task == "dialog":
            asked = Asked(question, caption, history)
        images = (seen,) if (seen := self.look(picture)) else ()
        [(_, reply)] = self.model.reply([Request(images, asked, candidates)])
        if reply.fault == FAILED:
            raise InputError(f"{self.model.name} gave no answer ({reply.reason}). Try again.")
        return reply


def _turn(turn: object) -> tuple[str, str]:
    if not isinstance(turn, tuple | list) or len(turn) != 2:
        raise InputError(
            f"The history holds {turn!r:.40}. Pass a list of (question, answer) pairs."
        )
    return _valid_text(turn[0], "An earlier question"), _valid_text(turn[1], "An earlier answer")


def _valid_text(text: object, what: str) -> str:
    """Check text, and replace the broken characters that a terminal in another encoding sends."""
    if not isinstance(text, str):
        raise InputError(f"{what} is {text!r:.40}. Pass text.")
    return text.encode(errors="replace").decode()
