"""The chat in a terminal."""

import re
from collections.abc import Iterator
from pathlib import Path

from PIL.Image import Image

from vda.errors import InputError
from vda.inference.answerer import Answerer
from vda.inference.conversation import Conversation, unknown_words_in

BAR = 10  # characters
USED = 0.1  # the weight from which a turn is shown as used
COMMANDS = "/fix TURN ANSWER, /remove TURN, /add QUESTION = ANSWER and /save"


def chat(model: Answerer, picture: Image | None, caption: str | None, saved: Path) -> None:
    conversation = Conversation.about(model, picture, caption)
    if not model.sees:
        _show("This model was trained without images, so it does not look at yours.")
    _show(conversation.note)
    _show(model.about)
    more = f" There are also {COMMANDS}." * (model.task == "dialog")
    _show(f"Ask a question. An empty line ends the chat.{more}")
    for line in _questions():
        try:
            said = (
                _run_command(conversation, line, saved)
                if line[0] == "/"
                else _ask(conversation, model, line)
            )
        except InputError as error:
            said = [str(error)]
        for text in said:
            _show(text)


def _ask(conversation: Conversation, model: Answerer, question: str) -> list[str]:
    entries = conversation.entries()
    reply, weights = conversation.ask(model, question)
    said = [
        f"  used {'#' * round(BAR * weight):<{BAR}} {weight:.2f}  {text}"
        for text, weight in zip(entries, weights, strict=True)
        if weight and weight >= USED
    ]
    if reply.history_weights and not said:
        said = ["  used no earlier turn"]
    said += [
        f"  ignored, since the image contradicts it: {entries[1 + n]}" for n in reply.distrusted
    ]
    unknown = unknown_words_in(model, question)
    return [reply.answer, *said, *[f"  {unknown}"] * bool(unknown)]


def _run_command(conversation: Conversation, line: str, saved: Path) -> list[str]:
    if line == "/save":
        return [f"Saved in {conversation.save(saved)}."]
    if found := re.fullmatch(r"/fix (\d{1,9}) (.+)", line):
        conversation.correct(int(found[1]), found[2])
    elif found := re.fullmatch(r"/remove (\d{1,9})", line):
        conversation.remove(int(found[1]))
    elif found := re.fullmatch(r"/add (.+?)=(.+)", line):
        conversation.add(found[1], found[2])
    else:
        return [f"The commands are {COMMANDS}."]
    return [f"  {entry}" for entry in conversation.entries()]


def _questions() -> Iterator[str]:
    try:
        while question := input("> ").strip():
            yield question
    except (EOFError, KeyboardInterrupt):
        print()


def _show(line: str) -> None:
    """Print a line without control characters, so that a model cannot control the terminal."""
    print(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", line), flush=True)
