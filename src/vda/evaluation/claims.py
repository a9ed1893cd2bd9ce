"""The paper's claims, each decided by a comparison that was fixed beforehand."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vda.files import load_json
from vda.metrics.clusters import silhouettes
from vda.metrics.intervals import paired_interval, verdict
from vda.runs import Run

Examples = Mapping[str, np.ndarray]  # what one run saved about each test example
Runs = Mapping[str, Sequence[Examples]]  # by model, in the order of the seeds

CHOSEN = "vda at the chosen γ"
CONFOUNDED = "the two models also differ in their pretraining or their overrides"
BERNOULLI = ("p_min", "p_max", "draws", "kl_weight")  # settings that only that attention has
COLUMNS = (
    *("claim", "verdict", "effect", "low", "high", "statement", "measure", "model", "against"),
    *("seeds", "examples", "data", "note"),
)


@dataclass(frozen=True)
class Claim:
    statement: str
    measure: str
    model: str
    against: str
    values: Callable[[Examples], np.ndarray]  # higher is better; NaN leaves an example out
    cluster: str  # what correlated examples share
    task: str = "dialog"
    about: tuple[str, ...] = BERNOULLI  # the settings in which the two models may differ

    def is_confounded(self, models: Mapping[str, Mapping[str, Any]]) -> bool:
        """`models` has the settings of each, by TASK/NAME."""
        names = "vda" if self.model == CHOSEN else self.model, self.against
        ours, other = (models.get(f"{self.task}/{name}", {}) for name in names)
        return any(ours.get(key) != other.get(key) for key in {*ours, *other} - {*self.about})


def _unclustered(run: Examples) -> np.ndarray:
    return -silhouettes(run["style"], run["question_types"], run["answer_types"])


CLAIMS = {
    "a": Claim(
        "R_H reduces language priors",
        "CP accuracy",
        *(CHOSEN, "vda-noreg", lambda run: 100 * run["accuracy"], "group", "vqa"),
    ),
    "b": Claim(
        "R_H dissolves the clusters within an answer type",
        "fall in the style's silhouette",
        *(CHOSEN, "vda-noreg", _unclustered, "question_types", "vqa"),
    ),
    "c": Claim(
        "Variational attention beats soft attention",
        "MRR",
        *("vda", "vda-soft", lambda run: run["clean"], "dialog"),
    ),
    "d": Claim(
        "It loses less under noise",
        "MRR spared under word noise",
        *("vda", "vda-soft", lambda run: run["noisy"] - run["clean"], "dialog"),
    ),
    "e": Claim(
        "It picks out the relevant turns",
        "share of the weight on the turn that is needed",
        *("vda", "vda-soft", lambda run: run["share"], "dialog"),
    ),
    "f": Claim(
        "Pretraining helps context-free questions",
        "MRR on those",
        "vda",
        "vda-scratch",
        lambda run: np.where(run["context_free"], run["clean"], np.nan),
        "dialog",
        about=(*BERNOULLI, "transferred"),
    ),
}


def choose_gamma(shifted: Mapping[float, Sequence[float]]) -> float | None:
    """The best on the shifted validation set, by the mean over seeds, and the least of equals."""
    return max(sorted(shifted), key=lambda gamma: np.mean(shifted[gamma]), default=None)


def decide_all(
    scores: Path,
    runs: Sequence[Run],
    models: Mapping[str, Mapping[str, Any]],
    data: str,
    knows_context_free: bool,
) -> pd.DataFrame:
    """From the files that each run's evaluation kept under `scores`."""
    runs = [run for run in runs if run.split == "cp" or run.task == "dialog"]
    shifted = defaultdict(list)
    for run in runs:
        score = load_json(scores / run.path / "scores.json").get("shifted")
        if run.gamma is not None and score is not None:
            shifted[run.gamma].append(score)
    gamma = choose_gamma(shifted)

    examples: dict[str, list[Examples]] = defaultdict(list)
    for run in (run for run in runs if run.gamma in (None, gamma)):
        saved = (dict(np.load(path)) for path in sorted((scores / run.path).glob("*.npz")))
        name = run.model if run.gamma is None else CHOSEN
        examples[name].append({key: values for file in saved for key, values in file.items()})

    notes = {CHOSEN: "this needs the cp split, a γ, and questions for split.shifted to take"}
    notes["vda-scratch"] = "add vda-scratch to sweep.from_scratch"
    if not knows_context_free:
        notes["f"] = "on round 1, since the data does not say which questions are context-free"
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
        row = {"claim": name, "verdict": "undecided", "statement": claim.statement, "data": data}
        row |= {"measure": claim.measure, "model": model, "against": claim.against}
        if lacking := [m for m in (claim.model, claim.against) if m not in runs]:
            rows.append(row | {"note": notes.get(lacking[0], f"{lacking[0]} is not in the sweep")})
        else:
            found = _measured(claim, runs)
            if confounded := name in confounds:
                found["verdict"] = "undecided"
            said = found.get("note"), notes.get(name), confounded and CONFOUNDED
            rows.append(row | found | {"note": "; ".join(str(note) for note in said if note)})
    return pd.DataFrame(rows, columns=COLUMNS).astype({"seeds": "Int64", "examples": "Int64"})


def _measured(claim: Claim, runs: Runs) -> dict[str, object]:
    pairs = zip(runs[claim.model], runs[claim.against], strict=True)
    differences = np.stack([claim.values(ours) - claim.values(other) for ours, other in pairs])
    if not (known := np.isfinite(differences).all(axis=0)).any():
        return {"note": "the data does not say what this needs"}
    clusters = runs[claim.model][0][claim.cluster]
    interval, seeds = paired_interval(differences[:, known], clusters[known]), len(differences)
    found = {"verdict": verdict(interval, seeds), "seeds": seeds, "examples": known.sum()}
    alone = {"note": "one seed: the interval covers the examples alone"} if seeds == 1 else {}
    return interval._asdict() | found | alone
