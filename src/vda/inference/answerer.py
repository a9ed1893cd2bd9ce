"""What `vda.load` returns."""

from collections.abc import Callable, Sequence

from vda.datasets.visdial import MAX_OPTIONS, MAX_ROUNDS
from vda.errors import InputError
from vda.inference.in_batches import InBatches
from vda.inference.in_words import InWords
from vda.inference.pictures import Picture, PictureReader, Seen
from vda.inference.replies import Reply, Request
from vda.nn import DialogModel
from vda.nn.batches import Asked


class Answerer:
    """A trained model. `task` is "vqa" or "dialog", and `about` says what it knows."""

    def __init__(
        self,
        replies: InBatches | InWords,
        reader: PictureReader,
        captioner: Callable[[Seen], str] | None,
        data: str,
    ) -> None:
        self.task = "dialog" if isinstance(replies.model, DialogModel) else "vqa"
        self.sees, self.has_regions, self.replies = reader.sees, reader.has_regions, replies
        self.about = f"This model was trained on {data}. " * bool(data) + replies.knowledge()
        self._reader, self._captioner = reader, captioner

    def unknown_words(self, text: str) -> list[str]:
        """Those that its training lacked, and that it cannot tell apart."""
        return self.replies.unknown_words(_whole(text, "The text"))

    def look(self, picture: Picture) -> Seen:
        """The picture's regions. Pass them in its place, and they are not extracted again."""
        return self._reader(picture)

    def caption(self, picture: Picture) -> str | None:
        """None if the model came with no captioner."""
        return self._captioner(self.look(picture)) if self._captioner else None

    def ask(
        self,
        picture: Picture,
        question: str,
        *,
        caption: str | None = None,
        history: Sequence[tuple[str, str]] = (),
        candidates: Sequence[str] | None = None,
    ) -> Reply:
        """`history` holds the earlier questions, each with its answer. A VQA model reads none.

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
        question, caption = _whole(question, "The question"), _whole(caption or "", "The caption")
        if candidates is not None:
            candidates = [_whole(text, "A candidate") for text in candidates]
        return self.replies(
            [Request(self.look(picture), Asked(question, caption, history), candidates)]
        )[0]


def _turn(turn: object) -> tuple[str, str]:
    if not isinstance(turn, tuple | list) or len(turn) != 2:
        raise InputError(
            f"The history holds {turn!r:.40}. Pass a list of (question, answer) pairs."
        )
    return _whole(turn[0], "An earlier question"), _whole(turn[1], "An earlier answer")


def _whole(text: object, what: str) -> str:
    """A terminal in another encoding sends halves of characters, which no tokenizer takes."""
    if not isinstance(text, str):
        raise InputError(f"{what} is {text!r:.40}. Pass text.")
    return text.encode(errors="replace").decode()
