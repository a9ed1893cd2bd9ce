"""Conversations as LLaVA, ShareGPT and chat APIs write them, as rounds of a dialog."""

import re
from typing import Any

from vda.datasets.answers import cell_text
from vda.datasets.records import Fault
from vda.datasets.sheets import column_name
from vda.datasets.tables import picture_named

SPEAKERS = {
    **dict.fromkeys(["human", "user"], "question"),
    **dict.fromkeys(["gpt", "assistant", "model", "bot", "chatgpt"], "answer"),
}
_MARKUP = re.compile(r"<image(?: ?\d*)>|(?:Picture \d+: *)?<img>(.*?)</img>")


def rounds_in(items: list[Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """Each with its question and its answer, and the pictures that the messages name."""
    rounds: list[dict[str, Any]] = []
    pictures: list[str] = []
    for item in items:
        if not isinstance(item, dict):
            raise Fault('expected an object with "question". Write it as one')
        item = {
            SPEAKERS.get(column_name(key), column_name(key)): cell for key, cell in item.items()
        }
        if not (speaker := str(item.get("role") or item.get("from") or "").lower()):
            rounds.append(item)
        elif speaker != "system":
            if not (part := SPEAKERS.get(speaker)):
                raise Fault(f"a message is from {speaker!r:.40}. Keep those of user and assistant")
            text = _text(item.get("content", item.get("value")), pictures)
            if not rounds or (part == "question" and "answer" in rounds[-1]):
                rounds.append({})
            rounds[-1][part] = f"{rounds[-1].get(part, '')} {text}".strip()
    return rounds, list(dict.fromkeys(filter(None, pictures)))


def in_sentences(items: list[Any]) -> tuple[str, list[Any]] | None:
    """ChatIR's form, a caption and then "question? answer" for each round, if it has that."""
    if not (items[1:] and all(isinstance(item, str) for item in items)):
        return None
    turns = [item.partition("?") for item in items[1:]]
    rounds = [{"question": q.strip(), "answer": a.lstrip("? ").rstrip()} for q, _, a in turns]
    return (items[0], rounds) if all(mark for _, mark, _ in turns) else None


def _text(content: Any, pictures: list[str]) -> str:
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict):
            pictures += [picture_named(part.get(k)) for k in ("image", "image_url", "url", "path")]
            part = part.get("text")
        texts.append(cell_text("content", part))
    pictures += _MARKUP.findall(text := " ".join(filter(None, texts)))
    return _MARKUP.sub("", text).strip()
