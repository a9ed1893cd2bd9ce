"""Running a VQA model over questions, and scoring its answers."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vda.asking.requests import Asked, Request, Responder
from vda.data.batches import QuestionBatches
from vda.data.questions import Questions
from vda.evaluation.resuming import each_batch
from vda.evaluation.written import faults_of, images_of, replies_to, store_for
from vda.nn import Answers, QuestionBatch, VqaModel
from vda.scoring.rules import Metric, Rule, rule_for
from vda.scoring.scorer import Truth, mark, summary
from vda.training.precision import predicting


class Answered(NamedTuple):
    answers: list[str]
    accuracies: list[float]  # from 0 to 1
    scores: dict[str, float | None]
    exact: list[float]  # the accuracies under exact match
    regions: np.ndarray | None = None  # (N, K), each region's weight, if the model gives it


def rule_of(questions: Questions, metric: Metric) -> Rule:
    """The scoring rule. It is chosen from the test questions, as in `vda score`."""
    reported = np.flatnonzero(~questions.in_train_file).tolist()
    return rule_for(metric, map(questions.human_answers, reported), questions.official)


def scored(answers: list[str], questions: Questions, rows: np.ndarray, metric: Metric) -> Answered:
    """Score the answers. A question counts even if its true answer is outside the vocabulary."""
    options = questions.options
    truths = [
        Truth(questions.human_answers(row), questions.texts[row], options[row] if options else ())
        for row in rows
    ]
    marks = mark(answers, truths, rule_of(questions, metric))
    scores = summary(marks, [questions.answer_types[row] for row in rows])
    return Answered(answers, [one.score for one in marks], scores, [one.exact for one in marks])


def answer(
    model: VqaModel, batches: QuestionBatches, metric: Metric = "auto", kept: Path | None = None
) -> Answered:
    if model.responder:
        return _answer_by_responder(model.responder, batches, metric, kept)

    def read(batch: QuestionBatch) -> tuple[list[str], Tensor | None]:
        given: list[Answers] = []
        with model.register_forward_hook(lambda _, __, output: given.append(output)):
            texts = model.write_answers(batch)
        return texts, None if model.generative or not given else given[0].regions

    texts, weights = zip(*each_batch(model, batches, read, "answer", kept), strict=True)
    regions = None if weights[0] is None else torch.cat(weights).float().cpu().numpy()
    found = scored([*chain(*texts)], batches.questions, batches.rows, metric)
    return found._replace(regions=regions)


def _answer_by_responder(
    model: Responder, batches: QuestionBatches, metric: Metric, kept: Path | None
) -> Answered:
    questions, rows = batches.questions, batches.rows
    texts, images = questions.posed or questions.texts, images_of(batches.pictures, rows)
    requests = [
        Request((image,), Asked(texts[row], task="vqa"))
        for row, image in zip(rows, images, strict=True)
    ]
    replies = replies_to(model, requests, store_for(model, batches.extras, kept))
    found = scored([reply.answer for reply in replies], questions, rows, metric)
    return found._replace(scores=found.scores | faults_of(replies))


def inner(model: VqaModel, batches: QuestionBatches) -> dict[str, np.ndarray]:
    """The model's outputs for each question other than its logits, such as "style"."""
    if model.generative:
        return {}
    with predicting(model) as device:
        found = [model(batch)[1:] for batch in batches.on(device)]
    return {
        name: torch.cat(parts).float().cpu().numpy()
        for name, *parts in zip(Answers._fields[1:], *found, strict=True)
        if parts[0] is not None
    }
