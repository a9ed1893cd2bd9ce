"""Conversations as LLaVA, ShareGPT and chat APIs write them, as rounds of a dialog."""

from dataclasses import dataclass, field
from typing import Any

from vda.datasets.cells import cell_list, cell_text, is_empty, nested, picture_named
from vda.datasets.records import Fault
from vda.datasets.sheets import column_name
from vda.datasets.tables import PLACEHOLDER, without_placeholders

SPEAKERS = {
    **dict.fromkeys(["human", "user"], "question"),
    **dict.fromkeys(["gpt", "assistant", "model", "bot", "chatgpt"], "answer"),
}
BROUGHT = "images brought"  # the key under which a round stores its number of images
_PICTURE_KEYS = "image", "image_url", "url", "path", "source"


@dataclass
class Conversation:
    rounds: list[dict[str, Any]] = field(default_factory=list)  # with "question" and "answer"
    pictures: list[str] = field(default_factory=list)
    caption: str = ""
    system: str = ""
    brought: int = 0  # the number of images in the last message

    def text_of(self, content: Any) -> str:
        """The text of a message. Its images are added to `pictures`."""
        texts, parts = [], content if isinstance(content, list) else [content]
        is_marked = any(map(_has_placeholder, parts))
        for part in parts:
            if isinstance(part, dict):
                kind, value = str(part.get("type") or "text"), part.get("value")
                cells = [*map(part.get, _PICTURE_KEYS), value if "image" in kind else None]
                self.pictures += map(picture_named, cells)
                if not ("image" in kind or "text" in kind):
                    raise Fault(f"a message holds {kind!r:.40}. Keep only text and images")
                part = part.get("text") or (value if "text" in kind else None)
                part = part or "<image>" * ("image" in kind and not is_marked)
            texts.append(cell_text("content", part))
        text, named = without_placeholders(" ".join(filter(None, texts)))
        self.pictures += named
        self.brought = len(named)
        return text


def _has_placeholder(part: Any) -> bool:
    text = part.get("text") if isinstance(part, dict) else part
    return isinstance(text, str) and bool(PLACEHOLDER.search(text))


def conversation_in(name: str, cell: Any) -> Conversation:
    """Parse a list of messages, of rounds or of (question, answer) pairs, or ChatIR's format."""
    items, found = [] if is_empty(cell) else cell_list(name, nested(cell)), Conversation()
    if items[1:] and all(isinstance(x, str) for x in items) and all("?" in x for x in items[1:]):
        turns = (item.partition("?") for item in items[1:])  # "question? answer"
        found.caption, items = items[0], [[q.strip(), a.lstrip("? ").rstrip()] for q, _, a in turns]
    for item in items:
        if isinstance(item, list | tuple) and len(item) == 2:
            item = {"question": item[0], "answer": item[1]}
        if not isinstance(item, dict):
            raise Fault('expected an object with "question". Write it as one')
        item = {SPEAKERS.get(key := column_name(str(k)), key): value for k, value in item.items()}
        if not (speaker := str(item.get("role") or item.get("from") or "").lower()):
            found.pictures.append(picture_named(item.get("image")))
            asked = {"question": found.text_of(item["question"])} if "question" in item else {}
            found.rounds.append(item | asked | {BROUGHT: found.brought if asked else 0})
            continue
        text = found.text_of(item.get("content", item.get("value", item.get("text"))))
        if speaker in ("system", "developer"):
            found.system = f"{found.system} {text}".strip()
        elif part := SPEAKERS.get(speaker):
            if not found.rounds or (part == "question" and "answer" in found.rounds[-1]):
                found.rounds.append({})
            found.rounds[-1][part] = f"{found.rounds[-1].get(part, '')} {text}".strip()
            found.rounds[-1][BROUGHT] = found.rounds[-1].get(BROUGHT, 0) + found.brought
        else:
            raise Fault(f"a message is from {speaker!r:.40}. Keep those of user and assistant")
    return found
