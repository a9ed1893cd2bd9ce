"""All that is measured of a VQA model, and the files in which it is kept."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from vda.data.batches import QUESTIONS_AT_ONCE, QuestionBatches
from vda.data.questions import Questions
from vda.data.split import groups_of
from vda.evaluation.answering import answer, styles
from vda.files import save_json
from vda.metrics.vqa import commonest_share
from vda.nn import VqaModel

STYLE_SAMPLE = 1000


def evaluate_vqa(model: VqaModel, test: QuestionBatches, folder: Path) -> None:
    questions, split = test.questions, test.split
    answers, accuracies, scores = answer(model, test)
    scores["shuffled_regions"] = None
    if test.pictures.matter:
        shuffled = replace(test, questions=questions.with_shuffled_pictures(split.test))
        scores["shuffled_regions"] = answer(model, shuffled).scores["overall"]
    for name, rows in ("held_out", split.held_out), ("shifted", split.shifted):
        if len(rows):
            scores[name] = answer(model, test.over(rows, QUESTIONS_AT_ONCE)).scores["overall"]
    scores["commonest_answer"] = commonest_share(answers)
    results = zip(split.test, answers, strict=True)
    predictions = [{"question_id": questions.ids[row], "answer": text} for row, text in results]
    save_json(folder / "predictions.json", predictions)
    save_json(folder / "scores.json", scores, indent=1)
    groups = groups_of(questions)
    number = {group: n for n, group in enumerate(dict.fromkeys(groups))}
    group = [number[groups[row]] for row in split.test]
    np.savez_compressed(folder / "examples.npz", accuracy=accuracies, group=group)

    sample = _distinct_sample(questions, split.test)
    if (style := styles(model, test.over(sample, QUESTIONS_AT_ONCE))) is not None:
        np.savez(
            folder / "style.npz",
            style=style,
            answer_types=[questions.answer_types[row] for row in sample],
            question_types=[questions.question_types[row] for row in sample],
        )


def _distinct_sample(questions: Questions, rows: np.ndarray) -> np.ndarray:
    """Style depends on the wording alone, so a repeated question would be the same point again."""
    _, first = np.unique(questions.tokens[rows], axis=0, return_index=True)
    return np.random.default_rng(0).permutation(rows[first])[:STYLE_SAMPLE]
