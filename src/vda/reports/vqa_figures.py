"""The figures of the VQA models, from the files that their evaluation kept."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vda.data.questions import Questions
from vda.data.split import Split
from vda.datasets.pictures import open_picture, picture_exists
from vda.files import load_json
from vda.metrics.vqa import plain
from vda.reports import answers, mechanisms
from vda.reports.drawing import save_empty
from vda.reports.priors import draw_priors
from vda.reports.tables import save_table
from vda.reports.trends import draw_gamma
from vda.runs import Run, seeds_of

CHANGES = 8


@dataclass(frozen=True)
class VqaFigures:
    """The VQA figures, with one method for each. A method gets the runs of one split."""

    root: Path
    corpus: Path
    splits: Path
    scores: Path
    out: Path  # for the values that a figure plots

    def tsne(self, runs: list[Run], note: str, path: Path) -> list[Run]:
        from vda.reports.tsne import draw_tsne  # late, since scikit-learn takes a second to load

        seed = runs[0].seed
        shown = [
            r for r in runs if r.seed == seed and (self.scores / r.name / "style.npz").exists()
        ]
        if not shown:
            save_empty("t-SNE of the style", "This needs a model with a style vector.", path)
            return []
        saved = {run.variant: dict(np.load(self.scores / run.name / "style.npz")) for run in shown}
        panels, first = {label: s["style"] for label, s in saved.items()}, saved[shown[0].variant]
        note += f": {len(first['style']):,} distinct test questions, seed {seed}"
        draw_tsne(panels, first["question_types"], first["answer_types"], note, path)
        return shown

    def gamma(self, runs: list[Run], note: str, path: Path) -> None:
        scores = [load_json(self.scores / run.name / "scores.json") for run in runs]
        table = pd.DataFrame(
            {"model": r.model, "gamma": r.gamma, "in_domain": s["held_out"], "test": s["overall"]}
            for r, s in zip(runs, scores, strict=True)
            if "held_out" in s  # which a slow model lacks
        )
        draw_gamma(table, f"{note}, seeds {seeds_of(runs)}", path)
        means = table.groupby("gamma")[["in_domain", "test"]].mean().reset_index()
        save_table(means.astype({"gamma": str}), self.out / "plot.csv")

    def regularizer(self, runs: list[Run], note: str, path: Path) -> None:
        points = []
        for run in _swept(runs):
            curves = load_json(self.scores / run.name / "curves.json")
            curves["in_domain"] = [
                (0, load_json(self.scores / run.name / "scores.json")["held_out"])
            ]
            about = mechanisms.NONE if run.gamma is None else str(run.gamma), run.seed
            points += [(*about, name, *point) for name, curve in curves.items() for point in curve]
        if not points:
            return save_empty(mechanisms.REGULARIZER, "This needs a value of γ.", path)
        table = pd.DataFrame(points, columns=["gamma", "seed", "name", "step", "value"])
        note += f", seeds {seeds_of(runs)}. Bands: one standard deviation. Validation data"
        mechanisms.draw_regularizer(table, note, path)

    def priors(self, runs: list[Run], note: str, path: Path) -> None:
        note += f" of seed {runs[0].seed}" * (runs[0].split == "cp")
        draw_priors(self._questions(runs[0])[0], note, path)

    def answers(self, runs: list[Run], note: str, path: Path) -> None:
        swept = [run for run in _swept(runs) if run.seed == runs[0].seed]
        if len(swept) < 2:
            return save_empty(
                answers.TITLE, "This needs two values of γ, or one and vda-noreg.", path
            )
        table, questions = self._questions(runs[0])
        said = np.array(
            [
                [p["answer"] for p in load_json(self.scores / r.name / "predictions.json")]
                for r in swept
            ]
        )
        right = np.array(
            [np.load(self.scores / r.name / "examples.npz")["accuracy"] > 0.5 for r in swept]
        )
        if not len(changed := np.flatnonzero(said[0] != said[-1])):
            return save_empty(answers.TITLE, f"{note}: no answer changes.", path)
        train, test = (table[table["side"] == side] for side in ("train", "test"))
        prior = train.groupby("type")["answer"].agg(lambda given: given.mode()[0])

        def change(n: int) -> answers.Change:
            row = test.index[n]
            file = self.root / questions.pictures[row]
            return answers.Change(
                open_picture(file) if picture_exists(file) else None,
                questions.texts[row],
                test["answer"][row],
                prior.get(test["type"][row], "none"),
                {run.variant: (said[m, n], right[m, n]) for m, run in enumerate(swept)},
            )

        gained, lost = (right[-1] & ~right[0]).sum(), (right[0] & ~right[-1]).sum()
        note += (
            f", seed {runs[0].seed}: a random sample of {len(changed):,} changes from "
            f"{swept[0].variant} to {swept[-1].variant}. "
            f"{gained:,} become right, and {lost:,} wrong"
        )
        sample = np.random.default_rng(0).permutation(changed)[:CHANGES]
        answers.draw_changes([*map(change, sample)], note, path)

    def _questions(self, run: Run) -> tuple[pd.DataFrame, Questions]:
        """The type, the answer and the split of each question, by its row."""
        questions, split = (
            Questions.load(self.corpus / "questions"),
            Split.of_seed(self.splits / str(run.split), run.seed),
        )
        every = pd.DataFrame({"type": questions.question_types})
        every["answer"] = [plain(questions.answer_texts[answer]) for answer in questions.consensus]
        sides = (every.iloc[getattr(split, side)].assign(side=side) for side in ("train", "test"))
        return pd.concat(sides), questions


def _swept(runs: list[Run]) -> list[Run]:
    """The runs of the γ sweep, sorted from no regularizer to the highest γ."""
    found = (run for run in runs if run.model in ("vda", "vda-noreg"))
    return sorted(found, key=lambda run: -1 if run.gamma is None else run.gamma)
