"""A second model that judges each answer. It sees the question and true answer, but no image."""

from collections.abc import Sequence

import numpy as np

from vda.asking.requests import FAILED, Asked, Reply, Request
from vda.evaluation.examples import Example, truth_of
from vda.scoring.replies import answer_in, yes_or_no

QUESTION = "Does the proposed answer say the same as a correct answer?"
PROMPT = (
    "Question: {question}\nCorrect answer: {truth}\nProposed answer: {answer}\n"
    f"{QUESTION} Answer yes or no."
)


def to_judge(examples: Sequence[Example], replies: Sequence[Reply | None]) -> list[Request | None]:
    def request(example: Example, reply: Reply) -> Request:
        truth = " or ".join(dict.fromkeys(truth_of(example.turn).answers))
        text = PROMPT.format(question=example.turn.posed, truth=truth, answer=reply.answer)
        return Request((), Asked(text, task="vqa"))

    return [
        request(example, reply) if reply and reply.fault != FAILED else None
        for example, reply in zip(examples, replies, strict=True)
    ]


def verdicts(replies: Sequence[Reply | None]) -> np.ndarray:
    """The judge's verdicts: 100 for yes, 0 for no, and NaN for neither."""
    found = (yes_or_no(answer_in(r.answer), QUESTION) if r else None for r in replies)
    return np.array([np.nan if verdict is None else 100.0 * verdict for verdict in found])
