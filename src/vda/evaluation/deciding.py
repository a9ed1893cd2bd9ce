"""From the files that each evaluation kept to the table of findings."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vda.evaluation.claims import CHOSEN, CLAIMS, PAPERS_COST_OF_NOISE, Claim, Examples, Values
from vda.files import load_json
from vda.metrics.findings import MOST_SEEDS, falls_short, finding, seeds_that_decide
from vda.metrics.intervals import paired_interval, verdict
from vda.models.names import NOISE_BASELINE
from vda.runs import Run

Runs = Mapping[str, Sequence[Examples]]  # by model, in the order of the seeds

CONFOUNDED = "the two models also differ in their pretraining or their overrides"
COLUMNS = (
    *("claim", "verdict", "effect", "low", "high", "statement", "measure", "model", "against"),
    *("seeds", "examples", "data", "note", "claimed", "control", "finding"),
    *("control_low", "control_high", "control_model"),
)
WITHOUT_REFERENCES = {
    "c": "the control is scored under the noise of (d), since only false turns can be told",
    "e": "the data does not say which is needed, so this is the share that foreign turns lose",
    "f": "on round 1, since the data does not say which questions are context-free",
}


def choose_gamma(shifted: Mapping[float, Sequence[float]]) -> float | None:
    """The best on the shifted validation set, by the mean over seeds, and the least of equals."""
    return max(sorted(shifted), key=lambda gamma: np.mean(shifted[gamma]), default=None)


def choose_level(costs: Mapping[int, Sequence[float]]) -> int | None:
    """The noise whose cost on held-out dialogs, over the seeds, is nearest to the paper's."""
    return min(costs, key=lambda n: abs(np.mean(costs[n]) - PAPERS_COST_OF_NOISE), default=None)


def decide_all(
    scores: Path,
    runs: Sequence[Run],
    models: Mapping[str, Mapping[str, Any]],
    data: str,
    has_references: bool,
) -> pd.DataFrame:
    runs = [run for run in runs if run.split == "cp" or run.task == "dialog"]
    shifted, costs = defaultdict(list), defaultdict(list)
    for run in runs:
        score = load_json(scores / run.path / "scores.json").get("shifted")
        if run.gamma is not None and score is not None:
            shifted[run.gamma].append(score)
        if (path := scores / run.path / "costs.json").exists():
            for percent, cost in load_json(path):
                costs[percent].append(cost)
    gamma, level = choose_gamma(shifted), choose_level(costs)

    examples: dict[str, list[Examples]] = defaultdict(list)
    for run in (run for run in runs if run.gamma in (None, gamma)):
        files = (scores / run.path / name for name in ("examples.npz", "style.npz"))
        saved = {k: v for file in files if file.exists() for k, v in np.load(file).items()}
        if run.task == "dialog":
            saved["noisy"] = saved.get(f"level{level}", saved["noisy"])
            saved["with_something_to_tell"] = saved["clean" if has_references else "noisy"]
        examples[run.model if run.gamma is None else CHOSEN].append(saved)

    notes = {CHOSEN: "this needs the cp split, a γ, and questions for split.shifted to take"}
    notes["vda-scratch"] = "add vda-scratch to sweep.from_scratch"
    notes |= {} if has_references else WITHOUT_REFERENCES
    if level:
        notes["d"] = (
            f"with {level}% of the earlier turns' words replaced, which costs {NOISE_BASELINE} "
            f"{np.mean(costs[level]):.2f} on held-out dialogs, and the paper's "
            f"{PAPERS_COST_OF_NOISE:.2f}"
        )
    if "dialog/vda" in models and not models["dialog/vda"]["transferred"]:
        examples.pop("vda-scratch", None)
        notes["vda-scratch"] = "vda itself is not pretrained"
    confounds = [name for name, claim in CLAIMS.items() if claim.is_confounded(models)]
    return decide(examples, notes, gamma, data, confounds)


def decide(
    runs: Runs,
    notes: Mapping[str, str],
    gamma: float | None,
    data: str,
    confounds: Collection[str] = (),
) -> pd.DataFrame:
    """A positive effect is what the paper claims. `notes` explain a claim or a missing model."""
    rows: list[Mapping[str, object]] = []
    for name, claim in CLAIMS.items():
        model = f"vda-{gamma}" if claim.model == CHOSEN and gamma is not None else claim.model
        row = {"claim": name, "statement": claim.statement, "measure": claim.measure, "data": data}
        row |= {"model": model, "against": claim.against, "control_model": claim.control.model}
        found: dict[str, object] = {"verdict": "undecided", "finding": "not run"}
        if lacking := [m for m in (claim.model, claim.against) if m not in runs]:
            said = [notes.get(lacking[0], f"{lacking[0]} is not in the sweep")]
        else:
            measured, said = _measured(claim, runs, is_confounded=name in confounds)
            found, said = found | measured, [notes.get(name, ""), *said]
        rows.append(row | found | {"claimed": claim.claimed, "note": "; ".join(filter(None, said))})
    return pd.DataFrame(rows, columns=COLUMNS).astype({"seeds": "Int64", "examples": "Int64"})


def _measured(
    claim: Claim, runs: Runs, *, is_confounded: bool
) -> tuple[dict[str, object], list[str]]:
    """Its cells, and what has to be said in words."""
    differences, clusters = _differences(claim, runs, claim.model, claim.values)
    if not differences.size:
        return {}, ["the data does not say what this needs"]
    effect, (seeds, examples) = paired_interval(differences, clusters), differences.shape
    cells: dict[str, object] = {**effect._asdict(), "seeds": seeds, "examples": examples}
    control = None
    if claim.control.model in runs:
        values = claim.control.values or claim.values
        control = paired_interval(*_differences(claim, runs, claim.control.model, values))
        cells |= dict(zip(("control", "control_low", "control_high"), control, strict=True))
    if is_confounded:
        return cells | {"finding": "undecided"}, [CONFOUNDED]

    found, said = finding(effect, seeds, control, claim.claimed), []
    if seeds == 1:
        said.append("one seed: the interval covers the examples alone")
    elif falls_short(found, effect.high, claim.claimed):
        said.append("the effect is above 0, but smaller than claimed")
    elif found == "undecided":
        said += [] if control else [f"{claim.control.model} is not in the sweep"]
        projected = partial(paired_interval, differences, clusters)
        needed = seeds_that_decide(projected, seeds, control, claim.claimed)
        said.append(
            f"{needed} seeds would probably decide"
            if needed
            else f"not even {MOST_SEEDS} seeds would probably decide, on these examples"
        )
    return cells | {"verdict": verdict(effect, seeds), "finding": found}, said


def _differences(
    claim: Claim, runs: Runs, model: str, values: Values
) -> tuple[np.ndarray, np.ndarray]:
    """From the claim's baseline, paired by seed: (seeds, examples), and each example's cluster."""
    pairs = zip(runs[model], runs[claim.against], strict=True)
    differences = np.stack([values(ours) - values(other) for ours, other in pairs])
    known = np.isfinite(differences).all(axis=0)
    return differences[:, known], runs[model][0][claim.cluster][known]
