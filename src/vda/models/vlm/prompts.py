"""A dialog as tokens, by the model's own chat template."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any, NamedTuple

from vda.nn.batches import Asked

MARK = "\ue000"  # a private character, which shows where a text lands in the template
NO_ENTRY = -1
TODAY = datetime(2026, 1, 1)  # for a template that states the date, so that a run can be repeated
CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
THINK, END_OF_THOUGHT = "<think>", "</think>"


class Prompt(NamedTuple):
    """All that follows the picture, up to the answer."""

    tokens: list[int]
    entries: list[int]  # of the history, for each token before the round's own question


class Prompts:
    """`opening` is the template's text up to the end of the picture's placeholder."""

    def __init__(self, processor: Any) -> None:
        self._processor, self.tokenizer = processor, processor.tokenizer
        if isinstance(template := processor.chat_template, str):
            processor.chat_template = CLOCK.sub(lambda at: repr(TODAY.strftime(at[2])), template)
        self._picture = str(processor.image_token)
        special = [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]
        self._special = re.compile("|".join(map(re.escape, [self._picture, *special])))

        asked, answered = self._render([MARK]), self._render([MARK, MARK])
        self.opening = asked[: asked.index(self._picture) + len(self._picture)]
        _, between, closing = answered.split(MARK)
        self._cue = asked.partition(MARK)[2].rstrip(" ")  # such as "\nAssistant:"
        self._lead = between[len(between.rstrip(" ")) :]
        ends = self.encode(closing.strip())
        self.end: int = ends[0] if ends else self.tokenizer.eos_token_id

    def prompt(self, asked: Asked, before: str = "", after: str = "") -> Prompt:
        """`before` opens the dialog, and `after` follows each question."""
        texts = []
        for question, answer in [*asked.history, (asked.question, None)]:
            texts.append(f"{MARK}{self._plain(question)}{after}")
            texts += [] if answer is None else [self._plain(answer)]
        caption = f"Caption: {self._plain(asked.caption)}\n" if asked.caption.strip() else ""
        texts[0] = f"{before}{MARK}{caption}{texts[0]}"
        text = self._picture + self._render(texts).removeprefix(self.opening).rstrip(" ")

        parts = text.split(MARK)
        starts = [*accumulate(map(len, parts[:-1]))]  # of the caption, and of each question
        found = self.tokenizer(
            "".join(parts), add_special_tokens=False, return_offsets_mapping=True
        )
        entries = [bisect_left(starts, end) - 1 for _, end in found.offset_mapping[1:]]
        return Prompt(found.input_ids[1:], [e for e in entries if e <= len(asked.history)])

    def answers(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        """Each as it would follow a prompt, with the token that ends the turn."""
        start = len(self.encode(self._cue))
        whole = [f"{self._cue}{self._lead}{self._plain(text)}" for text in texts]
        found = self.tokenizer(whole, add_special_tokens=False).input_ids
        return [(*tokens[start:], self.end) for tokens in found]

    def encode(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def _plain(self, text: str) -> str:
        """A user's text must not spell the template's own tokens."""
        text = text.replace(MARK, "").strip()
        return self._special.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)

    def _render(self, texts: Sequence[str]) -> str:
        """The user's and the model's in turn."""
        messages: list[dict[str, Any]] = [
            {"role": "assistant" if n % 2 else "user", "content": [{"type": "text", "text": text}]}
            for n, text in enumerate(texts)
        ]
        messages[0]["content"].insert(0, {"type": "image"})
        text = self._processor.apply_chat_template(
            messages,
            add_generation_prompt=(is_asked := len(texts) % 2 == 1),
            enable_thinking=False,
        )
        is_thinking = is_asked and text.rstrip().endswith(THINK)  # as some templates always are
        return f"{text.rstrip()}\n\n{END_OF_THOUGHT}\n\n" if is_thinking else text


def without_reasoning(written: str) -> str:
    """What follows a model's reasoning; nothing if that was cut off."""
    return written.rpartition(END_OF_THOUGHT)[2].partition(THINK)[0]
