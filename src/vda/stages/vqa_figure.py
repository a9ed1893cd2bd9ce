"""`vda report tsne`, `gamma`, `answers` and `priors`."""

from pathlib import Path

import numpy as np
import pandas as pd

from vda.corpus.questions import Questions
from vda.corpus.split import Split
from vda.files import load_json
from vda.formats.pictures import open_picture
from vda.reports import answers
from vda.reports.drawing import save_empty
from vda.reports.priors import draw_priors
from vda.reports.tables import save_table
from vda.reports.trends import draw_gamma
from vda.stages.plan import CORPUS, SPLITS, Run
from vda.stages.runner import Work
from vda.stages.tracking import Tracker

CHANGES = 8


def run(work: Work) -> None:
    split = "cp" if "cp" in work.settings.stages.splits else "v2"
    runs = [run for run in work.plan.runs("vqa") if run.split == split]
    draw = {"tsne": _tsne, "gamma": _gamma, "answers": _answers, "priors": _priors}
    note = f"{work.settings.data.name}, {split} split"
    draw[work.job.folder.name](work, runs, note, *work.job.exports)


def _tsne(work: Work, runs: list[Run], note: str, path: Path) -> None:
    from vda.reports.tsne import draw_tsne  # late, since scikit-learn takes a second to load

    seed = runs[0].seed
    shown = [r for r in runs if r.seed == seed and (r.score_folder / "style.npz").exists()]
    saved = {_label(run): dict(np.load(run.score_folder / "style.npz")) for run in shown}
    panels, first = {label: s["style"] for label, s in saved.items()}, saved[_label(shown[0])]
    note += f": {len(first['style']):,} distinct test questions, seed {seed}"
    draw_tsne(panels, first["question_types"], first["answer_types"], note, path)
    tracker = Tracker(work.plan)
    for run in shown:
        tracker.enter(run, figure=path)


def _gamma(work: Work, runs: list[Run], note: str, path: Path) -> None:
    scores = [load_json(run.score_folder / "scores.json") for run in runs]
    table = pd.DataFrame(
        {"model": r.model, "gamma": r.gamma, "in_domain": s["held_out"], "test": s["overall"]}
        for r, s in zip(runs, scores, strict=True)
    )
    draw_gamma(table, f"{note}, seeds {work.settings.sweep.seeds}", path)
    means = table.groupby("gamma")[["in_domain", "test"]].mean().reset_index()
    save_table(means.astype({"gamma": str}), work.out / "plot.csv")


def _priors(work: Work, runs: list[Run], note: str, path: Path) -> None:
    draw_priors(_questions(runs[0])[0], note, path)


def _answers(work: Work, runs: list[Run], note: str, path: Path) -> None:
    swept = [r for r in runs if r.seed == runs[0].seed and r.model in ("vda", "vda-noreg")]
    swept.sort(key=lambda run: -1 if run.gamma is None else run.gamma)
    if len(swept) < 2:
        return save_empty(answers.TITLE, "This needs two values of γ, or one and vda-noreg.", path)
    table, questions = _questions(runs[0])
    said = np.array(
        [[p["answer"] for p in load_json(r.score_folder / "predictions.json")] for r in swept]
    )
    right = np.array([np.load(r.score_folder / "examples.npz")["accuracy"] > 0.5 for r in swept])
    if not len(changed := np.flatnonzero(said[0] != said[-1])):
        return save_empty(answers.TITLE, f"{note}: no answer changes.", path)
    train, test = (table[table["side"] == side] for side in ("train", "test"))
    prior = train.groupby("type")["answer"].agg(lambda given: given.mode()[0])

    def change(n: int) -> answers.Change:
        row = test.index[n]
        file = Path(work.settings.data.root, questions.pictures[row])
        return answers.Change(
            open_picture(file) if file.is_file() else None,
            questions.texts[row],
            test["answer"][row],
            prior.get(test["type"][row], "none"),
            {_label(run): (said[m, n], right[m, n]) for m, run in enumerate(swept)},
        )

    gained, lost = (right[-1] & ~right[0]).sum(), (right[0] & ~right[-1]).sum()
    note += (
        f", seed {runs[0].seed}: a random sample of {len(changed):,} changes from "
        f"{_label(swept[0])} to {_label(swept[-1])}. {gained:,} become right, and {lost:,} wrong"
    )
    sample = np.random.default_rng(0).permutation(changed)[:CHANGES]
    answers.draw_changes([*map(change, sample)], note, path)


def _questions(run: Run) -> tuple[pd.DataFrame, Questions]:
    """The type, the answer and the side of each, by its row."""
    questions, split = (
        Questions.load(CORPUS / "questions"),
        Split.load(SPLITS / f"{run.split}/split"),
    )
    every = pd.DataFrame({"type": questions.question_types})
    every["answer"] = [questions.answer_texts[answer] for answer in questions.consensus]
    sides = (every.iloc[getattr(split, side)].assign(side=side) for side in ("train", "test"))
    return pd.concat(sides), questions


def _label(run: Run) -> str:
    return run.model if run.gamma is None else f"γ = {run.gamma}"
