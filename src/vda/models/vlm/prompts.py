"""Chat messages as tokens, by the model's own chat template."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import accumulate
from typing import Any, NamedTuple

from jinja2 import TemplateError

from vda.asking.requests import Asked, Shown
from vda.asking.wording import END_OF_THOUGHT, THINK, Message, Wording

MARK = "\ue000"  # a private character, which shows where a text lands in the template
NO_ENTRY = NO_GATE = -1
TODAY = datetime(2026, 1, 1)  # for a template that states the date, so that a run can be repeated
CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")


class Opening(NamedTuple):
    """The template's text up to the end of the last image. It is empty if there is no image."""

    text: str
    images: tuple[Shown, ...]


class Prompt(NamedTuple):
    opening: Opening
    tokens: list[int]  # all that follows the opening, up to the answer
    entries: list[int]  # of the history, for each token before the round's own question
    gate: int = NO_GATE  # the row of the gates by which it reads that history


class Prompts:
    def __init__(self, processor: Any) -> None:
        self._processor, self.tokenizer = processor, processor.tokenizer
        if isinstance(template := processor.chat_template, str):
            processor.chat_template = CLOCK.sub(lambda at: repr(TODAY.strftime(at[2])), template)
        can_think = "enable_thinking" in str(template)  # any other template warns of the switch
        self._switches = {"enable_thinking": False} if can_think else {}
        self._picture = str(processor.image_token)
        special = [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]
        self._special = re.compile("|".join(map(re.escape, [self._picture, *special])))

        bare = Wording(question_prompt="", sentence_case=False)
        sample = Asked(MARK, history=[(MARK, MARK)], task="vqa")
        messages = bare.messages(sample, [None])
        asked, answered = self._render(messages[:1]), self._render(messages[:2])
        if self._picture not in asked:
            raise ValueError("the template shows no image")
        _, between, closing = answered.split(MARK)
        self._cue = asked.partition(MARK)[2].rstrip(" ")  # such as "\nAssistant:"
        self._lead = between[len(between.rstrip(" ")) :]
        ends = self.encode(closing.strip())
        self.end: int = ends[0] if ends else self.tokenizer.eos_token_id
        self._has_system_role = False
        with suppress(TemplateError, TypeError):
            text = self._render(bare.messages(Asked("?", system=MARK), [None]))
            self._has_system_role = MARK in text

    def prompt(self, wording: Wording, asked: Asked, images: Sequence[Shown]) -> Prompt:
        history = [(_unmarked(q), _unmarked(a)) for q, a in asked.history]
        texts = {key: _unmarked(getattr(asked, key)) for key in ("question", "caption", "system")}
        messages = wording.messages(asked._replace(history=history, **texts), images, MARK)  # type: ignore[arg-type]
        if asked.system and not self._has_system_role:
            system, first = messages.pop(0)["content"][-1], messages[0]["content"][-1]
            first["text"] = f"{system['text']}\n{first['text']}"
        for message in messages:
            message["content"][-1]["text"] = self._escaped(message["content"][-1]["text"])
        before, picture, text = self._render(messages).rstrip(" ").rpartition(self._picture)

        # The placeholder is tokenized too, since what follows it may be split otherwise without it.
        parts = f"{picture}{text}".split(MARK)
        starts = [0] * before.count(MARK) + [*accumulate(map(len, parts[:-1]))]
        found = self.tokenizer(
            "".join(parts),
            add_special_tokens=not picture and self.lacks_first_token(text),
            return_offsets_mapping=True,
        )
        first_kept = len(picture) and 1
        entries = [bisect_left(starts, end) - 1 for _, end in found.offset_mapping[first_kept:]]
        return Prompt(
            Opening(_unmarked(before) + picture, (*images,)),
            found.input_ids[first_kept:],
            [entry for entry in entries if entry <= len(history)],
        )

    def answers(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        """Each answer's tokens as they would follow a prompt, with the end-of-turn token."""
        start = len(self.encode(self._cue))
        whole = [f"{self._cue}{self._lead}{self._escaped(_unmarked(t).strip())}" for t in texts]
        found = self.tokenizer(whole, add_special_tokens=False).input_ids
        return [(*tokens[start:], self.end) for tokens in found]

    def encode(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def lacks_first_token(self, text: str) -> bool:
        return not ((first := self.tokenizer.bos_token) and text.startswith(first))

    def _escaped(self, text: str) -> str:
        """Break up any special tokens of the template that appear in a user's text."""
        return self._special.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)

    def _render(self, messages: Sequence[Message]) -> str:
        text = self._processor.apply_chat_template(
            messages,
            add_generation_prompt=(is_asked := messages[-1]["role"] == "user"),
            **self._switches,
        )
        is_thinking = is_asked and text.rstrip().endswith(THINK)  # as some templates always are
        return f"{text.rstrip()}\n\n{END_OF_THOUGHT}\n\n" if is_thinking else text


def _unmarked(text: str) -> str:
    return text.replace(MARK, "")
