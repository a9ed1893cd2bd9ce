"""Evaluating a VQA model, and saving the results."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from vda.data.batches import QUESTIONS_AT_ONCE, QuestionBatches
from vda.data.changing_priors import Group
from vda.data.questions import Questions
from vda.data.split import groups_of
from vda.evaluation.answering import answer, inner, rule_of
from vda.evaluation.outcomes import SHOWN, Outcomes, heaviest
from vda.evaluation.samples import of_questions, save_samples
from vda.files import save_json
from vda.metrics.balance import balanced
from vda.metrics.intervals import Sample
from vda.metrics.vqa import commonest_share
from vda.nn import VqaModel
from vda.scoring.rules import Metric

STYLE_SAMPLE = 1000


def evaluate_vqa(
    model: VqaModel,
    test: QuestionBatches,
    metric: Metric,
    folder: Path,
    resume: Path,
    *,
    is_split_by_groups: bool = False,
) -> None:
    questions, split, groups = test.questions, test.split, groups_of(test.questions)
    answers, accuracies, scores, _, regions = found = answer(model, test, metric, resume / "test")
    samples = of_questions(found, questions, split.test, is_split_by_groups)
    clusters, weights = samples["balanced"][1:]
    scores |= {"balanced": balanced(accuracies, groups, split.test), "shuffled_regions": None}
    if test.pictures.matter:
        shuffled = replace(test, questions=questions.with_shuffled_pictures(split.test))
        other = answer(model, shuffled, metric, resume / "other")
        scores["shuffled_regions"] = other.scores["overall"]
        samples["shuffled_regions"] = Sample(100 * np.array(other.accuracies), clusters)
    if not model.is_slow:
        scores |= _on_validation(model, test, metric, groups)
    scores["commonest_answer"] = commonest_share(answers)
    scores |= {"pretrained": 1} if model.has_outside_data else {}
    results = zip(split.test, answers, strict=True)
    predictions = [_named(questions, row) | {"answer": text} for row, text in results]
    save_json(folder / "predictions.json", predictions)
    rule = rule_of(questions, metric)
    save_json(folder / "scores.json", scores | {"rule": str(rule)}, indent=1)
    save_samples(folder, samples)
    assert weights is not None
    np.savez_compressed(
        folder / "examples.npz", accuracy=accuracies, cluster=clusters, weight=weights
    )
    boxes = None
    if test.store.width and regions is not None:
        boxes = heaviest(test.pictures.boxes(test.rows[:SHOWN]), regions[:SHOWN])
    marks, pretrained = 100 * np.array(accuracies), model.has_outside_data
    outcomes = Outcomes(test.rows, clusters, marks, answers[:SHOWN], boxes, None, pretrained)
    replace(outcomes, rule=str(rule)).save(folder / "outcomes")

    sample = _distinct_sample(questions, split.test)
    if (style := inner(model, test.over(sample, QUESTIONS_AT_ONCE)).get("style")) is not None:
        np.savez(
            folder / "style.npz",
            style=style,
            answer_types=[questions.answer_types[row] for row in sample],
            question_types=[questions.question_types[row] for row in sample],
        )


def _on_validation(
    model: VqaModel, batches: QuestionBatches, metric: Metric, groups: list[Group]
) -> dict[str, float | None]:
    """Scores on both validation sets, which choose γ together.

    The shifted set alone would reward a model that inverts the prior.
    """
    parts = {"held_out": batches.split.held_out, "shifted": batches.split.shifted}
    found = {
        name: answer(model, batches.over(rows, QUESTIONS_AT_ONCE), metric)
        for name, rows in parts.items()
        if len(rows)
    }
    accuracies = [accuracy for one in found.values() for accuracy in one.accuracies]
    both = balanced(accuracies, groups, np.concatenate([*parts.values()]))
    return {name: one.scores["overall"] for name, one in found.items()} | {
        "validation_balanced": both
    }


def _named(questions: Questions, row: int) -> dict[str, object]:
    """The fields that identify a question: its own id if it has one, its image and its text."""
    name = questions.names[row] if questions.names else ""
    named: dict[str, object] = {"question_id": name or questions.ids[row]}
    if questions.images:
        named |= {"image": questions.images[row], "question": questions.texts[row]}
    return named


def _distinct_sample(questions: Questions, rows: np.ndarray) -> np.ndarray:
    """A sample of distinct questions. Equal questions would have the same style vector."""
    _, first = np.unique(questions.tokens[rows], axis=0, return_index=True)
    return np.random.default_rng(0).permutation(rows[first])[:STYLE_SAMPLE]
