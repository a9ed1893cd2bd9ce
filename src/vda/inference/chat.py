"""A conversation about one picture, and its form in a terminal."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from vda.datasets.visdial import MAX_ROUNDS
from vda.inference.answerer import Answerer, Reply
from vda.inference.pictures import Picture, Seen

BAR = 10  # characters
USED = 0.1  # the weight from which a turn is shown as used


@dataclass
class Conversation:
    seen: Seen
    caption: str
    note: str  # where the caption comes from
    turns: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def about(cls, model: Answerer, picture: Picture, caption: str | None) -> "Conversation":
        seen = model.look(picture)
        if model.task == "vqa":
            return cls(seen, "", "This is a VQA model, so it answers each question by itself.")
        if caption:
            return cls(seen, caption, f"Caption: {caption}")
        if (written := model.caption(seen)) is None:
            return cls(seen, "", "This model has no captioner, so it goes on without a caption.")
        return cls(seen, written, f"The model's caption: {written}")

    def ask(self, model: Answerer, question: str) -> tuple[Reply, list[tuple[str, float | None]]]:
        """The reply, and each entry of the history that it had, with its weight."""
        history = self.turns[1 - MAX_ROUNDS :]
        reply = model.ask(self.seen, question, caption=self.caption, history=history)
        first = len(self.turns) - len(history) + 1
        entries = [f"caption: {self.caption or '(none)'}"]
        entries += [f"{n}. {q} → {a}" for n, (q, a) in enumerate(history, first)]
        self.turns.append((question, reply.answer))
        weights: Sequence[float | None] = reply.history_weights or [None for _ in entries]
        return reply, list(zip(entries, weights, strict=True))


def chat(model: Answerer, picture: Picture, caption: str | None) -> None:
    conversation = Conversation.about(model, picture, caption)
    if not model.sees:
        _show("This model was trained without pictures, so it does not look at yours.")
    _show(conversation.note)
    _show("Ask a question. An empty line ends the chat.")
    for question in _questions():
        reply, entries = conversation.ask(model, question)
        _show(reply.answer)
        used = [(text, weight) for text, weight in entries if weight and weight >= USED]
        for text, weight in used:
            _show(f"  used {'#' * round(BAR * weight):<{BAR}} {weight:.2f}  {text}")
        if reply.history_weights and not used:
            _show("  used no earlier turn")


def _questions() -> Iterator[str]:
    try:
        while question := input("> ").strip():
            yield question
    except (EOFError, KeyboardInterrupt):
        print()


def _show(line: str) -> None:
    """Text from a model's folder must not steer the terminal."""
    print(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", line), flush=True)
