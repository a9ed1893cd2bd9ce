"""`vda report tsne`."""

import numpy as np

from vda.reports.tsne import draw_tsne
from vda.stages.runner import Work
from vda.stages.tracking import Tracker


def run(work: Work) -> None:
    settings, [path] = work.settings, work.job.exports
    split, seed = "cp" if "cp" in settings.stages.splits else "v2", settings.sweep.seeds[0]
    runs = [
        run
        for run in work.plan.runs("vqa")
        if (run.split, run.seed) == (split, seed) and (run.score_folder / "style.npz").exists()
    ]
    panels = {}
    for run in runs:
        with np.load(run.score_folder / "style.npz") as saved:
            panels[run.model if run.gamma is None else f"γ = {run.gamma}"] = saved["style"]
            types = saved["answer_types"].tolist()
    sample = f"{len(types):,} distinct test questions of the {split} split"
    draw_tsne(panels, types, f"{settings.data.name}: {sample}, seed {seed}", path)
    tracker = Tracker(work.plan)
    for run in runs:
        tracker.enter(run, figure=path)
