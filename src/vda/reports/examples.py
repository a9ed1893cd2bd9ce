"""The test questions or rounds of a task, with each model's results on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vda.data.dialogs import Dialogs
from vda.data.questions import Questions
from vda.evaluation.outcomes import MAIN, SHOWN, WRITTEN, Outcomes
from vda.runs import Run


@dataclass(frozen=True)
class Examples:
    """One task's test examples. The lists of texts cover only the examples that are shown."""

    task: str
    reported: str  # the name of their set
    categories: list[dict[str, list[str]]]  # of all of them, for each seed
    models: dict[str, list[Outcomes]]  # one entry for each seed
    pictures: list[list[str]]
    questions: list[str]
    truths: list[list[str]]  # one for each annotator
    histories: list[list[str]]  # the caption, then the earlier turns
    title: str
    is_ranked: bool = False  # whether a score is a reciprocal rank, and not a written answer's

    @property
    def measure(self) -> str:
        return "mrr" if self.is_ranked else "accuracy" if self.task == "vqa" else "written"


def reported_examples(corpus: Path, scores: Path, runs: Sequence[Run]) -> Iterator[Examples]:
    """Each task's examples. Questions come from the data's own split, unless only cp is run."""

    def outcomes(
        task: str, split: str | None = None, stem: str = MAIN
    ) -> dict[str, list[Outcomes]]:
        found = defaultdict(list)
        for run in (run for run in runs if (run.task, run.split) == (task, split)):
            if Outcomes.are_in(scores / run.path, stem):
                found[run.variant].append(Outcomes.of(scores / run.path, stem))
        return found

    if models := (ordinary := outcomes("vqa", "v2")) or outcomes("vqa", "cp"):
        questions = Questions.load(corpus / "questions")
        yield _of_questions(questions, questions.reported if ordinary else "cp test", models)
    for stem in MAIN, WRITTEN:
        if models := outcomes("dialog", None, stem):
            scored = int(next(iter(models.values()))[0].rows.max()) + 1
            dialogs = Dialogs.load(corpus / "val_dialogs").first(scored)
            yield _of_dialogs(dialogs, models, is_ranked=stem == MAIN)


def _of_questions(questions: Questions, name: str, models: dict[str, list[Outcomes]]) -> Examples:
    seeds = [outcomes.rows for outcomes in next(iter(models.values()))]
    columns, shown = (
        {"answer_type": questions.answer_types} | questions.categories,
        seeds[0][:SHOWN],
    )
    return Examples(
        "vqa",
        name,
        [{key: [values[row] for row in rows] for key, values in columns.items()} for rows in seeds],
        models,
        pictures=[[questions.pictures[row]] for row in shown],
        questions=[(questions.posed or questions.texts)[row] for row in shown],
        truths=[questions.human_answers(row) for row in shown],
        histories=[[] for _ in shown],
        title="questions",
    )


def _of_dialogs(dialogs: Dialogs, models: dict[str, list[Outcomes]], is_ranked: bool) -> Examples:
    places, texts = np.argwhere(dialogs.asked).tolist(), dialogs.texts
    shown, seeds = places[:SHOWN], len(next(iter(models.values())))

    def history(d: int, r: int) -> list[str]:
        turns = (
            f"{texts[question]} → {texts[answer]}" for question, answer in dialogs.turns[d, :r]
        )
        return [texts[dialogs.caption[d]], *turns]

    return Examples(
        "dialog",
        dialogs.side,
        [dialogs.categories | {"round": [str(r + 1) for _, r in places]}] * seeds,
        models,
        pictures=[[dialogs.pictures[d]] for d, _ in shown],
        questions=[texts[dialogs.question[d, r]] for d, r in shown],
        truths=[[texts[dialogs.turns[d, r, 1]]] for d, r in shown],
        histories=[history(d, r) for d, r in shown],
        title="dialogs" if is_ranked else "dialogs, written answers",
        is_ranked=is_ranked,
    )
