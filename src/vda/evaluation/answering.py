"""Running a VQA model over questions, and scoring its answers."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from vda.data.batches import QuestionBatches
from vda.evaluation.resuming import each_batch
from vda.metrics.vqa import summarize
from vda.nn import VqaModel
from vda.training.precision import predicting


class Answered(NamedTuple):
    answers: list[str]
    accuracies: list[float]  # from 0 to 1
    scores: dict[str, float | None]


def answer(model: VqaModel, batches: QuestionBatches, kept: Path | None = None) -> Answered:
    """A question whose true answer is outside the vocabulary counts like any other."""
    questions = batches.questions
    if model.generative:
        answers = [*chain(*each_batch(model, batches, model.write_answers, "answer", kept))]
    else:
        chosen = each_batch(
            model, batches, lambda b: model(b).logits.argmax(dim=-1), "answer", kept
        )
        answers = [batches.split.answers[n] for n in torch.cat(chosen).tolist()]
    accuracies = [
        questions.accuracy(row, text) for text, row in zip(answers, batches.rows, strict=True)
    ]
    types = [questions.answer_types[row] for row in batches.rows]
    return Answered(answers, accuracies, summarize(accuracies, types))


def styles(model: VqaModel, batches: QuestionBatches) -> np.ndarray | None:
    """zs of each question, (N, D), if the model has one."""
    with predicting(model) as device:
        found = [model(batch).style for batch in batches.on(device)]
    return None if found[0] is None else torch.cat(found).float().cpu().numpy()


def region_weights(model: VqaModel, batches: QuestionBatches) -> np.ndarray | None:
    """Of each question, (N, K), if the model attends to regions."""
    with predicting(model) as device:
        found = [model(batch).regions for batch in batches.on(device)]
    return None if found[0] is None else torch.cat(found).float().cpu().numpy()
