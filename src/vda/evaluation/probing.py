"""What the two codes of a VQA model hold."""

import numpy as np

from vda.data.batches import QUESTIONS_AT_ONCE, QuestionBatches
from vda.evaluation.answering import inner
from vda.metrics.probes import read_linearly
from vda.nn import VqaModel

SAMPLE = 1500  # questions on each side


def probes(model: VqaModel, train: QuestionBatches, held_out: QuestionBatches) -> dict[str, float]:
    """How often a probe of zc, and of zs, is right about a held-out question's answer and type.

    A code sees no image, so an answer that can be read from it is the wording's prior.
    """
    rows = [np.random.default_rng(0).permutation(side.rows)[:SAMPLE] for side in (train, held_out)]
    labels = {"answer": train.questions.consensus, "type": train.question_type}
    fitted, tested = (inner(model, train.over(some, QUESTIONS_AT_ONCE)) for some in rows)
    found = {}
    for code in sorted({"content", "style"} & fitted.keys()):
        for name, values in labels.items():
            read = read_linearly(fitted[code], values[rows[0]], tested[code])
            found[f"probe/{name}_from_{code}"] = 100 * float((read == values[rows[1]]).mean())
    return found
