"""`vda evaluate vqa`: score a VQA model on the test side of its split."""

from dataclasses import replace

import numpy as np

from vda.corpus.batches import QuestionBatches
from vda.corpus.questions import Questions
from vda.corpus.split import groups_of
from vda.files import save_json
from vda.metrics.vqa import commonest_share
from vda.models import vqa
from vda.stages.inputs import (
    QUESTIONS_AT_ONCE,
    open_questions,
    open_reader,
    open_regions,
    open_trained,
    refuse_peeking,
)
from vda.stages.plan import OWN
from vda.stages.runner import Work
from vda.stages.tracking import Tracker
from vda.training.answering import answer, styles

STYLE_SAMPLE = 1000


def run(work: Work) -> None:
    store, (questions, split) = open_regions(work), open_questions(work)
    model, card = open_trained(work, work.run, vqa.find(work.run.model, OWN), store.extractor)
    reader = open_reader(model, card)
    test = QuestionBatches(split.test, QUESTIONS_AT_ONCE, questions, split, store, reader)
    refuse_peeking(work.run, model, test)

    answers, accuracies, scores = answer(model, test)
    scores["shuffled_regions"] = None
    if store.width:
        shuffled = replace(test, questions=questions.with_shuffled_pictures(split.test))
        scores["shuffled_regions"] = answer(model, shuffled).scores["overall"]
    for name, rows in ("held_out", split.held_out), ("shifted", split.shifted):
        if len(rows):
            scores[name] = answer(model, test.over(rows, QUESTIONS_AT_ONCE)).scores["overall"]
    scores["commonest_answer"] = commonest_share(answers)
    results = zip(split.test, answers, strict=True)
    predictions = [{"question_id": questions.ids[row], "answer": text} for row, text in results]
    save_json(work.out / "predictions.json", predictions)
    save_json(work.out / "scores.json", scores, indent=1)
    save_json(work.out / "hardware.json", card.hardware)
    groups = groups_of(questions)
    number = {group: n for n, group in enumerate(dict.fromkeys(groups))}
    group = [number[groups[row]] for row in split.test]
    np.savez_compressed(work.out / "examples.npz", accuracy=accuracies, group=group)

    sample = _distinct_sample(questions, split.test)
    if (style := styles(model, test.over(sample, QUESTIONS_AT_ONCE))) is not None:
        np.savez(
            work.out / "style.npz",
            style=style,
            answer_types=[questions.answer_types[row] for row in sample],
            question_types=[questions.question_types[row] for row in sample],
        )
    Tracker(work.plan).enter(work.run, scores=work.out)


def _distinct_sample(questions: Questions, rows: np.ndarray) -> np.ndarray:
    """Style depends on the wording alone, so a repeated question would be the same point again."""
    _, first = np.unique(questions.tokens[rows], axis=0, return_index=True)
    return np.random.default_rng(0).permutation(rows[first])[:STYLE_SAMPLE]
