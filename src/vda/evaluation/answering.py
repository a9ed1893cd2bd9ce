"""Running a VQA model over questions, and scoring its answers."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from vda.data.batches import QuestionBatches
from vda.evaluation.resuming import each_batch
from vda.metrics.vqa import summarize
from vda.nn import Answers, VqaModel
from vda.training.precision import predicting


class Answered(NamedTuple):
    answers: list[str]
    accuracies: list[float]  # from 0 to 1
    scores: dict[str, float | None]


def answer(model: VqaModel, batches: QuestionBatches, kept: Path | None = None) -> Answered:
    """A question whose true answer is outside the vocabulary counts like any other."""
    questions = batches.questions
    answers = [*chain(*each_batch(model, batches, model.write_answers, "answer", kept))]
    accuracies = [
        questions.accuracy(row, text) for text, row in zip(answers, batches.rows, strict=True)
    ]
    types = [questions.answer_types[row] for row in batches.rows]
    return Answered(answers, accuracies, summarize(accuracies, types))


def inner(model: VqaModel, batches: QuestionBatches) -> dict[str, np.ndarray]:
    """What the model gives for each question beside its logits, such as "style"."""
    if model.generative:
        return {}
    with predicting(model) as device:
        found = [model(batch)[1:] for batch in batches.on(device)]
    return {
        name: torch.cat(parts).float().cpu().numpy()
        for name, *parts in zip(Answers._fields[1:], *found, strict=True)
        if parts[0] is not None
    }
