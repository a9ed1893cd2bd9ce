"""The figures of the dialog models, from the files that their evaluation kept."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vda.datasets.pictures import open_picture, picture_exists
from vda.files import load_json
from vda.reports import history, mechanisms, regions
from vda.reports.drawing import save_empty
from vda.reports.tables import save_table
from vda.reports.trends import draw_noise
from vda.runs import Run, seeds_of

COMPARED = ("vda-soft", "vda", "vda-plus")


@dataclass(frozen=True)
class DialogFigures:
    """The dialog figures, with one method for each."""

    root: Path
    scores: Path
    out: Path  # for the values that a figure plots
    data: str
    runs: list[Run]

    def attention(self, path: Path) -> None:
        shown, note = self._shown("attention")
        if not shown:
            return save_empty(
                history.TITLE, "No model of the sweep attends over its history.", path
            )
        ours = {model: shown[model] for model in COMPARED if model in shown}
        history.draw_history(ours or dict([*shown.items()][: len(COMPARED)]), note, path)

    def gates(self, path: Path) -> None:
        examples, points = defaultdict(list), []
        for run in (run for run in self.runs if run.model in COMPARED):
            examples[run.model].append(dict(np.load(self.scores / run.name / "examples.npz")))
            curve = load_json(self.scores / run.name / "curves.json").get("loss/kl", [])
            points += [(run.model, *point) for point in curve]
        if not examples:
            return save_empty(mechanisms.GATES, f"This needs one of {', '.join(COMPARED)}.", path)
        note = (
            f"{self.data}, seeds {seeds_of(self.runs)}. Bands: one standard deviation. Where the "
            "data does not say which turn is needed, the share is the weight lost by turns from "
            "other dialogs"
        )
        mechanisms.draw_gates(
            examples, pd.DataFrame(points, columns=["model", "step", "value"]), note, path
        )

    def regions(self, path: Path) -> None:
        shown, note = self._shown("regions")
        model = "vda" if "vda" in shown else next(iter(shown), "")
        files = [self.root / example["picture"] for example in shown.get(model, [])]
        if not (files and all(map(picture_exists, files))):
            return save_empty(
                regions.TITLE, "This needs images, and a model that weights regions.", path
            )
        regions.draw_regions(shown[model], [*map(open_picture, files)], f"{note}, by {model}", path)

    def noise(self, path: Path) -> None:
        table = pd.DataFrame(
            {"model": run.model, "noise": kind, "amount": amount, "mrr": mrr}
            for run in self._runs_with("noise.json")
            for kind, curve in load_json(self.scores / run.name / "noise.json").items()
            for amount, mrr in curve
        )
        if table.empty:
            save_table(
                pd.DataFrame(columns=["noise", "model", "amount", "mrr"]), self.out / "plot.csv"
            )
            return save_empty("Noise", "Slow models are scored at only one level of noise.", path)
        draw_noise(table, f"{self.data}, seeds {seeds_of(self.runs)}", path)
        means = table.groupby(["noise", "model", "amount"], sort=False).mean().reset_index()
        save_table(means, self.out / "plot.csv")

    def _runs_with(self, file: str) -> list[Run]:
        """The runs that have this file. A model that cannot rank has none for the figures."""
        return [run for run in self.runs if (self.scores / run.name / file).exists()]

    def _shown(self, having: str) -> tuple[dict[str, list[Any]], str]:
        seed, data = self.runs[0].seed, self.data
        runs = (run for run in self._runs_with("shown.json") if run.seed == seed)
        shown = {run.model: load_json(self.scores / run.name / "shown.json") for run in runs}
        note = f"{data}: the first test dialogs, seed {seed}"
        return {model: found for model, found in shown.items() if having in found[0]}, note
