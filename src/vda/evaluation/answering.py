"""Running a VQA model over questions, and scoring its answers."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vda.data.batches import QuestionBatches
from vda.data.questions import Questions
from vda.evaluation.resuming import each_batch
from vda.nn import Answers, QuestionBatch, VqaModel
from vda.scoring.rules import Metric, Rule, rule_for
from vda.scoring.scorer import Truth, mark, summary
from vda.training.precision import predicting


class Answered(NamedTuple):
    answers: list[str]
    accuracies: list[float]  # from 0 to 1
    scores: dict[str, float | None]
    regions: np.ndarray | None = None  # (N, K), the weight of each, from a model that gives them


def rule_of(questions: Questions, metric: Metric) -> Rule:
    """The reported questions decide it, as they do for `vda score`."""
    reported = np.flatnonzero(~questions.in_train_file).tolist()
    return rule_for(metric, map(questions.human_answers, reported), questions.official)


def scored(answers: list[str], questions: Questions, rows: np.ndarray, metric: Metric) -> Answered:
    """A question whose true answer is outside the vocabulary counts like any other."""
    options = questions.options
    truths = [
        Truth(questions.human_answers(row), questions.texts[row], options[row] if options else ())
        for row in rows
    ]
    marks = mark(answers, truths, rule_of(questions, metric))
    scores = summary(marks, [questions.answer_types[row] for row in rows])
    return Answered(answers, [one.score for one in marks], scores)


def answer(
    model: VqaModel, batches: QuestionBatches, metric: Metric = "auto", kept: Path | None = None
) -> Answered:
    def read(batch: QuestionBatch) -> tuple[list[str], Tensor | None]:
        given: list[Answers] = []
        with model.register_forward_hook(lambda _, __, output: given.append(output)):
            texts = model.write_answers(batch)
        return texts, None if model.generative or not given else given[0].regions

    texts, weights = zip(*each_batch(model, batches, read, "answer", kept), strict=True)
    regions = None if weights[0] is None else torch.cat(weights).float().cpu().numpy()
    found = scored([*chain(*texts)], batches.questions, batches.rows, metric)
    return found._replace(regions=regions)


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
