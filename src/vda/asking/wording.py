"""Turning a round into chat messages, and a reply into an answer, for all chat models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vda.asking.requests import CUT_OFF, Asked, Reply
from vda.datasets.options import lettered_in
from vda.metrics.vqa import plain

Message = dict[str, Any]  # in transformers' chat format
QUESTION = "{question}"
THINK, END_OF_THOUGHT = "<think>", "</think>"


@dataclass(frozen=True)
class Wording:
    """How a chat model is prompted.

    The instruction comes after a single question, or at the start of a dialog. If it contains
    QUESTION, it is a template for the question instead.
    """

    question_prompt: str = "Give a very brief answer."
    dialog_prompt: str = "Answer each question briefly."
    sentence_case: bool = True
    max_tokens: int = 100  # of a written answer

    def messages(self, asked: Asked, images: Sequence[Any], mark: str = "") -> list[Message]:
        """The round as chat messages. `mark` is put before the caption and each question."""
        is_dialog = asked.task == "dialog"
        prompts = Wording() if asked.is_a_control else self
        prompt = prompts.dialog_prompt if is_dialog else prompts.question_prompt
        questions = [question for question, _ in asked.history] + [asked.question]
        questions = [(_as_question(q) if is_dialog else q).strip() for q in questions]
        opening = mark + f"Caption: {asked.caption.strip()}\n" * bool(asked.caption.strip())
        if QUESTION in prompt:
            questions[-1] = prompt.replace(QUESTION, questions[-1])
        elif prompt and is_dialog:
            opening = f"{prompt}\n{opening}"
        elif prompt:
            questions[-1] += f"\n{prompt}"
        found = [_message("system", asked.system)] if asked.system else []
        arrivals = asked.arrivals or [0] * len(images)
        for n, question in enumerate(questions):
            shown = [image for image, turn in zip(images, arrivals, strict=False) if turn == n]
            found.append(_message("user", f"{opening * (n == 0)}{mark}{question}", shown))
            if n < len(asked.history):
                found.append(_message("assistant", self.in_style(asked.history[n][1])))
        return found

    def in_style(self, answer: str) -> str:
        """The answer as a chat model would write it, with a capital and a full stop."""
        answer = answer.strip()
        if not self.sentence_case:
            return answer
        return answer[:1].upper() + answer[1:] + "." * answer[-1:].isalnum()

    def reply(self, asked: Asked, written: str, fault: str = "") -> Reply:
        """Turn generated text into a `Reply`.

        A short answer is spelled as in the data sets: "Two." is 2, and "A dog." is "a dog".
        """
        is_thinking = THINK in written.rpartition(END_OF_THOUGHT)[2]
        written = written.rpartition(END_OF_THOUGHT)[2].partition(THINK)[0].strip()
        if is_thinking and not written:
            return Reply.failure(
                "its reasoning did not end, so it gave no answer; raise --max-tokens, or "
                "max_tokens in a project"
            )
        answer = " ".join(written.split()) + "…" * (fault == CUT_OFF)
        if asked.task == "vqa" and "\n" in written:
            answer = written
        elif asked.task == "vqa" and not lettered_in(asked.question):
            answer = answer.lower().rstrip(". ") if " " in answer else plain(answer)
        return Reply(answer, written=written, fault=fault)

    def facts(self) -> dict[str, str]:
        return {name: str(value) for name, value in vars(self).items()}


def _message(role: str, text: str, images: Sequence[Any] = ()) -> Message:
    parts = [{"type": "image", "image": image} for image in images]
    return {"role": role, "content": [*parts, {"type": "text", "text": text}]}


def _as_question(text: str) -> str:
    """Add the capital and the question mark that VisDial's questions lack."""
    return text[:1].upper() + text[1:] + "?" * (text[-1:].isalnum() and "\n" not in text)
