"""Linear probes of a VQA model's content and style vectors."""

import numpy as np

from vda.data.batches import QUESTIONS_AT_ONCE, QuestionBatches
from vda.evaluation.answering import inner
from vda.metrics.probes import read_linearly
from vda.nn import VqaModel

SAMPLE = 1500  # questions from each split


def probes(model: VqaModel, train: QuestionBatches, held_out: QuestionBatches) -> dict[str, float]:
    """How well probes of zc and of zs predict a validation question's answer and type.

    Neither vector sees the image, so any answer that a probe finds comes from a language prior.
    """
    rows = [np.random.default_rng(0).permutation(part.rows)[:SAMPLE] for part in (train, held_out)]
    labels = {"answer": train.questions.consensus, "type": train.question_type}
    fitted, tested = (inner(model, train.over(some, QUESTIONS_AT_ONCE)) for some in rows)
    found = {}
    for code in sorted({"content", "style"} & fitted.keys()):
        for name, values in labels.items():
            read = read_linearly(fitted[code], values[rows[0]], tested[code])
            found[f"probe/{name}_from_{code}"] = 100 * float((read == values[rows[1]]).mean())
    return found
