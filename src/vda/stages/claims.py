"""`vda report claims`."""

from collections import defaultdict

import numpy as np

from vda.files import load_json
from vda.reports.claims import CHOSEN, Examples, choose_gamma, decide
from vda.reports.tables import save_table
from vda.settings import Settings
from vda.stages.runner import Work

BERNOULLI_ONLY = {"p_min", "p_max", "draws", "kl_weight"}


def run(work: Work) -> None:
    vqa = [run for run in work.plan.runs("vqa") if run.split == "cp"]
    shifted = defaultdict(list)
    for run in vqa:
        score = load_json(run.score_folder / "scores.json").get("shifted")
        if run.gamma is not None and score is not None:
            shifted[run.gamma].append(score)
    gamma = choose_gamma(shifted)

    runs: dict[str, list[Examples]] = defaultdict(list)
    for run in [*(r for r in vqa if r.gamma in (None, gamma)), *work.plan.runs("dialog")]:
        saved = (dict(np.load(path)) for path in sorted(run.score_folder.glob("*.npz")))
        name = run.model if run.gamma is None else CHOSEN
        runs[name].append({key: values for file in saved for key, values in file.items()})

    notes = {CHOSEN: "this needs the cp split, a γ, and questions for split.shifted to take"}
    notes["vda-scratch"] = "add vda-scratch to sweep.from_scratch"
    if not work.settings.data.files.val_references:
        notes["f"] = "on round 1, since the data does not say which questions are context-free"
    if "vda" in work.settings.sweep.from_scratch:
        runs.pop("vda-scratch", None)
        notes["vda-scratch"] = "vda itself is not pretrained"
    table = decide(runs, notes, gamma, work.settings.data.name, _confounds(work.settings))
    save_table(table, *work.job.exports)


def _confounds(settings: Settings) -> str:
    """The claims whose two models differ in more than what the claim is about."""

    def differ(task: str, *models: str) -> bool:
        ours, other = (settings.offered_to(model, task) for model in models)
        return any(ours.get(key) != other.get(key) for key in {*ours, *other} - BERNOULLI_ONLY)

    starts = {model in settings.sweep.transferred for model in ("vda", "vda-soft")}
    return (
        "ab" * differ("vqa", "vda", "vda-noreg")
        + "cde" * (differ("dialog", "vda", "vda-soft") or len(starts) > 1)
        + "f" * differ("dialog", "vda", "vda-scratch")
    )
