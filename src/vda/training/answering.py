"""Running a VQA model over questions, and scoring its answers."""

from typing import NamedTuple

import numpy as np
import torch

from vda.corpus.batches import QuestionBatches
from vda.metrics.vqa import accuracy, summarize
from vda.nn import VqaModel
from vda.progress import track
from vda.training.devices import device_of


class Answered(NamedTuple):
    answers: list[str]
    scores: dict[str, float | None]


@torch.inference_mode()
def answer(model: VqaModel, batches: QuestionBatches) -> Answered:
    """A question whose true answer is outside the vocabulary counts like any other."""
    chosen = []
    for batch in track(batches, "answer", len(batches)):
        chosen += model(batch.to(device_of(model))).logits.argmax(dim=-1).tolist()
    questions, answers = batches.questions, [batches.split.answers[n] for n in chosen]
    accuracies = [
        accuracy(text, questions.human_answers(row))
        for text, row in zip(answers, batches.rows, strict=True)
    ]
    types = [questions.answer_types[row] for row in batches.rows]
    return Answered(answers, summarize(accuracies, types))


@torch.inference_mode()
def styles(model: VqaModel, batches: QuestionBatches) -> np.ndarray | None:
    """zs of each question, (N, D), if the model has one."""
    found = [model(batch.to(device_of(model))).style for batch in batches]
    return None if found[0] is None else torch.cat(found).cpu().numpy()
