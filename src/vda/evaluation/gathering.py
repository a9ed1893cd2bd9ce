"""Collecting each run's per-example scores for the claims, at the chosen γ and noise level."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vda.evaluation.claims import CHOSEN, CLAIMS, PAPERS_COST_OF_NOISE, Examples
from vda.evaluation.deciding import Experiment
from vda.files import load_json
from vda.models.names import NOISE_BASELINE
from vda.runs import Run, seeds_of

WITHOUT_REFERENCES = {
    "e": "the data does not say which is needed, so this is the share that foreign turns lose",
    "f": "on round 1, since the data does not say which questions are context-free",
}


def choose_gamma(validated: Mapping[float, float]) -> float:
    """The γ that is best on one seed's validation set. A tie goes to the smallest.

    Each seed chooses separately, since its validation questions are test questions of another.
    """
    return max(sorted(validated), key=validated.__getitem__)


def choose_level(costs: Mapping[int, Sequence[float]]) -> int | None:
    """The noise level whose mean cost on validation dialogs is nearest to the paper's."""
    return min(costs, key=lambda n: abs(np.mean(costs[n]) - PAPERS_COST_OF_NOISE), default=None)


def gather(
    scores: Path,
    runs: Sequence[Run],
    models: Mapping[str, Mapping[str, Any]],
    *,
    has_references: bool,
    has_images: bool,
    is_strict: bool,
) -> Experiment:
    """Load the runs for the claims. A strict CP split is used only if there is no v2 split.

    A strict split tests none of a question type's training answers, so a model could gain by
    avoiding them, even in balanced accuracy.
    """
    splits, seeds = {run.split for run in runs}, seeds_of([*runs])
    split = "v2" if "cp" not in splits or (is_strict and "v2" in splits) else "cp"
    runs = [run for run in runs if run.split == split or run.task == "dialog"]
    runs = sorted(runs, key=lambda run: seeds.index(run.seed))  # and not by γ first
    validated: dict[int, dict[float, float]] = defaultdict(dict)
    costs = defaultdict(list)
    for run in runs:
        if run.gamma is not None:
            found = load_json(scores / run.path / "scores.json")
            validated[run.seed][run.gamma] = found["validation_balanced"]
        if (path := scores / run.path / "costs.json").exists():
            for percent, cost in load_json(path):
                costs[percent].append(cost)
    gammas = {seed: choose_gamma(of_seed) for seed, of_seed in validated.items()}
    level = choose_level(costs)

    examples: dict[str, list[Examples]] = defaultdict(list)
    for run in (run for run in runs if run.gamma in (None, gammas.get(run.seed))):
        name = run.model if run.gamma is None else CHOSEN
        examples[f"{run.task}/{name}"].append(_saved(scores / run.path, level))

    notes = {CHOSEN: "add a value to sweep.gammas"}
    notes["vda-scratch"] = "add vda-scratch to sweep.from_scratch"
    chosen = ", ".join(map(str, gammas.values()))
    notes |= dict.fromkeys("ab", f"on the {split} split, where the seeds chose γ = {chosen}")
    notes |= {} if has_references else WITHOUT_REFERENCES
    if level:
        notes["d"] = (
            f"with {level}% of the earlier turns' words replaced, which costs {NOISE_BASELINE} "
            f"{np.mean(costs[level]):.2f} on held-out dialogs, and the paper's "
            f"{PAPERS_COST_OF_NOISE:.2f}"
        )
    if "dialog/vda" in models and not models["dialog/vda"]["transferred"]:
        examples.pop("dialog/vda-scratch", None)
        notes["vda-scratch"] = "vda itself is not pretrained"
    confounded = [name for name, claim in CLAIMS.items() if claim.is_confounded(models)]
    return Experiment(examples, seeds, notes, confounded, has_images)


def _saved(folder: Path, level: int | None) -> Examples:
    """A run's saved arrays, with the chosen noise level in place of Table 3's."""
    files = (folder / name for name in ("examples.npz", "style.npz"))
    saved = {key: value for file in files if file.exists() for key, value in np.load(file).items()}
    parts = ((key.partition("/"), value) for key, value in saved.items())
    return saved | {f"noisy{s}{rest}": v for (name, s, rest), v in parts if name == f"level{level}"}
