"""A conversation about one image, which the user may edit and save."""

import hashlib
import io
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from PIL.Image import Image

from vda.asking.requests import Reply, Shown
from vda.datasets.records import read_bytes
from vda.datasets.visdial import MAX_ROUNDS
from vda.errors import InputError
from vda.files import require_room, write_bytes
from vda.inference.answerer import Answerer

SAVED = "dialogs.jsonl"
DEFAULT_FOLDER = "saved-dialogs"


@dataclass
class Conversation:
    """The state of one conversation. Turns are numbered from 1."""

    picture: Image | None
    seen: Shown | None
    caption: str
    note: str  # where the caption comes from
    turns: list[tuple[str, str]] = field(default_factory=list)
    saved: list[tuple[str, str]] = field(default_factory=list)  # the turns at the last saving

    @classmethod
    def about(cls, model: Answerer, picture: Image | None, caption: str | None) -> "Conversation":
        seen = model.look(picture)
        if model.task == "vqa":
            return cls(
                picture, seen, "", "This is a VQA model, so it answers each question by itself."
            )
        if caption:
            return cls(picture, seen, caption, f"Caption: {caption}")
        if (written := model.caption(seen)) is None:
            return cls(
                picture, seen, "", "This model has no captioner, so it goes on without a caption."
            )
        return cls(picture, seen, written, f"The model's caption: {written}")

    def ask(self, model: Answerer, question: str) -> tuple[Reply, list[float | None]]:
        """The reply, and the weights of the caption and of each earlier turn.

        The model reads only the latest turns of a long dialog. `distrusted` counts all of them.
        """
        unread = len(self.turns) - len(history := self.turns[1 - MAX_ROUNDS :])
        reply = model.ask(self.seen, question, caption=self.caption, history=history)
        weights: list[float | None] = [None] * (1 + len(self.turns))
        if found := reply.history_weights:
            weights = [found[0], *[None] * unread, *found[1:]]
        self.turns.append((question, reply.answer))
        return replace(reply, distrusted=[unread + n for n in reply.distrusted]), weights

    def entries(self) -> list[str]:
        turns = (f"{n}. {q} → {a}" for n, (q, a) in enumerate(self.turns, 1))
        return [f"caption: {self.caption or '(none)'}", *turns]

    def correct(self, turn: int, answer: str) -> None:
        self.turns[self._index(turn)] = self.turns[self._index(turn)][0], _non_empty(answer)

    def remove(self, turn: int) -> None:
        del self.turns[self._index(turn)]

    def add(self, question: str, answer: str) -> None:
        self.turns.append((_non_empty(question), _non_empty(answer)))

    def save(self, folder: Path) -> Path:
        """Save the dialog as a line for `vda predict` and `vda init`.

        It replaces an earlier line only if it continues that line's dialog.
        """
        if not 0 < len(self.turns) <= MAX_ROUNDS:
            raise InputError(
                f"A saved dialog has 1 to {MAX_ROUNDS} turns. Ask one, or remove some."
            )
        require_room(path := folder / SAVED)
        record: dict[str, object] = {}
        files = {}
        if folder.name == DEFAULT_FOLDER and not (folder / ".gitignore").exists():
            files[folder / ".gitignore"] = b"*\n"  # whatever the project's own .gitignore says
        if self.picture:
            self.picture.save(content := io.BytesIO(), "PNG")
            record["image"] = name = f"{hashlib.sha256(content.getvalue()).hexdigest()[:16]}.png"
            files[folder / name] = content.getvalue()

        def line(turns: list[tuple[str, str]]) -> bytes:
            dialog = [{"question": q, "answer": a} for q, a in turns]
            whole = record | {"caption": self.caption, "dialog": dialog}
            return json.dumps(whole, ensure_ascii=False).encode(errors="replace")

        lines = read_bytes(path).splitlines() if path.exists() else []
        if self.saved == self.turns[: len(self.saved)] and line(self.saved) in lines:
            lines.remove(line(self.saved))
        lines += [line(self.turns)] * (line(self.turns) not in lines)
        try:
            for file, data in (files | {path: b"\n".join([*lines, b""])}).items():
                write_bytes(file, data)
        except OSError as error:
            raise InputError(
                f"{folder} cannot be written ({error.strerror}). Fix that, and save again."
            ) from None
        self.saved = [*self.turns]
        return path

    def _index(self, turn: int) -> int:
        if not 1 <= turn <= len(self.turns):
            raise InputError(f"There is no turn {turn}. The dialog has {len(self.turns)}.")
        return turn - 1


def unknown_words_in(model: Answerer, question: str) -> str:
    """A sentence that names the question's unknown words, or "" if there are none."""
    unknown = model.unknown_words(question)
    return f"The model has never seen these words: {', '.join(unknown)}." * bool(unknown)


def _non_empty(text: str) -> str:
    if not text.strip():
        raise InputError("A turn needs a question and an answer. Fill in both.")
    return text.strip()
