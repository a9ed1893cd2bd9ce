"""`vda report attention`, `regions` and `noise`."""

from pathlib import Path
from typing import Any

import pandas as pd

from vda.files import load_json
from vda.formats.pictures import open_picture
from vda.reports import history, regions
from vda.reports.drawing import save_empty
from vda.reports.tables import save_table
from vda.reports.trends import draw_noise
from vda.stages.runner import Work

COMPARED = ("vda-soft", "vda", "vda-plus")


def run(work: Work) -> None:
    draw = {"attention": _attention, "regions": _regions, "noise": _noise}
    draw[work.job.folder.name](work, *work.job.exports)


def _attention(work: Work, path: Path) -> None:
    shown, note = _shown(work, "attention")
    if not shown:
        return save_empty(history.TITLE, "No model of the sweep attends over its history.", path)
    ours = {model: shown[model] for model in COMPARED if model in shown}
    history.draw_history(ours or dict([*shown.items()][: len(COMPARED)]), note, path)


def _regions(work: Work, path: Path) -> None:
    shown, note = _shown(work, "regions")
    model = "vda" if "vda" in shown else next(iter(shown), "")
    files = [Path(work.settings.data.root, example["picture"]) for example in shown.get(model, [])]
    if not (files and all(file.is_file() for file in files)):
        return save_empty(regions.TITLE, "This needs pictures, and a model that keeps some.", path)
    regions.draw_regions(shown[model], [*map(open_picture, files)], f"{note}, by {model}", path)


def _noise(work: Work, path: Path) -> None:
    table = pd.DataFrame(
        {"model": run.model, "noise": kind, "amount": amount, "mrr": mrr}
        for run in work.plan.runs("dialog")
        for kind, curve in load_json(run.score_folder / "noise.json").items()
        for amount, mrr in curve
    )
    draw_noise(table, f"{work.settings.data.name}, seeds {work.settings.sweep.seeds}", path)
    means = table.groupby(["noise", "model", "amount"], sort=False).mean().reset_index()
    save_table(means, work.out / "plot.csv")


def _shown(work: Work, having: str) -> tuple[dict[str, list[Any]], str]:
    seed, data = work.settings.sweep.seeds[0], work.settings.data.name
    runs = (run for run in work.plan.runs("dialog") if run.seed == seed)
    shown = {run.model: load_json(run.score_folder / "shown.json") for run in runs}
    note = f"{data}: early validation dialogs, seed {seed}"
    return {model: found for model, found in shown.items() if having in found[0]}, note
