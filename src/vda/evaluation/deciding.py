"""Deciding the claims from each run's per-example scores, with tables to check the findings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from vda.evaluation.claims import CLAIMS, Claim, Comparison, Examples
from vda.metrics.findings import DECIDED, VERDICTS, Evidence, holm
from vda.metrics.intervals import Estimate, Sample, estimate, paired

MOST_SEEDS = 100  # the most that a note ever suggests
SMALLER = "it is smaller than claimed"
BLIND = "the models are given no images, so they cannot test this"
CONFOUNDED = "the two models also differ in their pretraining or their overrides"
OF_CLAIMS = (
    *("claim", "verdict", "effect", "low", "high", "statement", "measure", "model", "against"),
    *("seeds", "examples", "data", "note", "claimed", "control", "finding"),
    *("control_low", "control_high", "control_model"),
    *("p", "p_holm", "score", "score_against", "relative", "claimed_relative"),
)
OF_COMPARISONS = (
    *("claim", "role", "comparison", "model", "against", "effect", "low", "high"),
    *Estimate._fields[1:],
)
OF_SEEDS = ("claim", "comparison", "seed", "score", "score_against")


@dataclass(frozen=True)
class Experiment:
    runs: Mapping[str, Sequence[Examples]]  # by TASK/MODEL, in the order of the seeds
    seeds: Sequence[int]
    notes: Mapping[str, str] = field(default_factory=dict)  # on a claim, or on a missing model
    confounded: Collection[str] = ()  # the names of the confounded claims
    has_images: bool = True


@dataclass(frozen=True)
class Measured:
    role: str  # claim, control or beside
    comparison: Comparison
    ours: list[Sample]
    theirs: list[Sample]

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(paired(self.ours, self.theirs))

    @property
    def scores(self) -> tuple[float, float]:
        return fmean(one.mean for one in self.ours), fmean(one.mean for one in self.theirs)


class Tables(NamedTuple):
    claims: pd.DataFrame
    comparisons: pd.DataFrame
    seeds: pd.DataFrame


def decide(experiment: Experiment, data: str) -> Tables:
    """Decide every claim. A positive effect is in the direction that the paper claims."""
    measured = {name: _measure(claim, experiment) for name, claim in CLAIMS.items()}
    p = holm({name: found[0].estimate.p for name, found in measured.items() if found}, len(CLAIMS))
    claims: list[dict[str, object]] = []
    comparisons: list[tuple[object, ...]] = []
    seeds: list[tuple[object, ...]] = []
    for name, claim in CLAIMS.items():
        cells = _decided(name, measured[name], p[name], experiment) if name in p else {}
        claims.append(_not_run(claim, experiment) | cells | {"claim": name, "data": data})
        for one in measured[name]:
            label, model, *_ = one.comparison
            about = name, one.role, label, model, claim.against
            comparisons.append((*about, *one.estimate.interval, *one.estimate[1:]))
            by_seed = zip(experiment.seeds, one.ours, one.theirs, strict=True)
            seeds += [(name, label, seed, a.mean, b.mean) for seed, a, b in by_seed]
    return Tables(
        pd.DataFrame(claims, columns=OF_CLAIMS).astype({"seeds": "Int64", "examples": "Int64"}),
        pd.DataFrame(comparisons, columns=OF_COMPARISONS),
        pd.DataFrame(seeds, columns=OF_SEEDS),
    )


def _measure(claim: Claim, experiment: Experiment) -> list[Measured]:
    """A claim's available comparisons, the main one first. Empty if the main one is missing."""

    def one(role: str, comparison: Comparison | None) -> Measured | None:
        if not comparison:
            return None
        models = comparison.model, claim.against
        ours, theirs = [], []
        for a, b in zip(
            *(experiment.runs.get(f"{claim.task}/{m}", ()) for m in models), strict=False
        ):
            first = comparison.measure(a)
            second = (comparison.of_the_baseline or comparison.measure)(b)
            if not (known := np.isfinite(first.values - second.values)).any():
                return None
            ours.append(first.where(known))
            theirs.append(second.where(known))
        return Measured(role, comparison, ours, theirs) if ours else None

    if (claim.needs_images and not experiment.has_images) or not (main := one("claim", claim.main)):
        return []
    others = one("control", claim.control), *(one("beside", other) for other in claim.beside)
    return [main, *filter(None, others)]


def _not_run(claim: Claim, experiment: Experiment) -> dict[str, object]:
    note = "the data does not say what this needs"
    for model in claim.against, claim.main.model:
        if f"{claim.task}/{model}" not in experiment.runs:
            note = experiment.notes.get(model, f"{model} is not in the sweep")
    cells: dict[str, object] = {"verdict": "undecided", "finding": "not run"}
    cells |= {"statement": claim.statement, "measure": claim.main.label}
    cells |= {"model": claim.main.model, "against": claim.against}
    cells["note"] = BLIND if claim.needs_images and not experiment.has_images else note
    if claim.quoted:
        cells |= {"claimed": claim.quoted.points, "claimed_relative": 100 * claim.quoted.share}
    return cells


def _decided(
    name: str, measured: list[Measured], p: float, experiment: Experiment
) -> dict[str, object]:
    main, quoted = measured[0], CLAIMS[name].quoted
    control = next((one for one in measured if one.role == "control"), None)
    score, against = main.scores
    evidence = Evidence(
        main.estimate.interval,
        p,
        len(main.ours),
        min(quoted.points, quoted.share * abs(against)) if quoted else None,
        control.estimate.interval if control else None,
    )
    is_confounded = name in experiment.confounded
    found = "undecided" if is_confounded else evidence.finding
    said = [experiment.notes.get(name, ""), CONFOUNDED if is_confounded else _note(evidence, main)]
    cells: dict[str, object] = {**evidence.effect._asdict(), "seeds": evidence.seeds}
    cells |= {"finding": found, "verdict": found if found in VERDICTS else "undecided"}
    cells |= {"examples": round(fmean(len(one.values) for one in main.ours))}
    cells |= {"note": "; ".join(filter(None, said))}
    cells |= {"p": f"{main.estimate.p:.2g}", "p_holm": f"{p:.2g}"}
    cells |= {"score": score, "score_against": against}
    if quoted and against:
        cells["relative"] = 100 * evidence.effect.effect / abs(against)
    if control:
        names = "control", "control_low", "control_high"
        cells |= dict(zip(names, control.estimate.interval, strict=True))
        cells["control_model"] = control.comparison.model
    return cells


def _note(evidence: Evidence, main: Measured) -> str:
    effect, found = evidence.effect, evidence.finding
    if evidence.seeds == 1:
        return "one seed: the interval covers the examples alone"
    if found == "no gain":
        return f"the interval allows a gain of at most {max(0, effect.high):.2f}"
    said = [SMALLER] * (effect.low > 0 and effect.high < (evidence.claimed or 0))
    if found == "undecided":
        said += ["the interval lies above 0, but Holm's correction is not passed"] * (
            effect.low > 0
        )
        needed = _seeds_that_decide(evidence, paired(main.ours, main.theirs))
        said.append(
            f"{needed} seeds would probably decide"
            if needed
            else f"not even {MOST_SEEDS} seeds would probably decide, on these examples"
        )
    return "; ".join(said)


def _seeds_that_decide(evidence: Evidence, differences: list[Sample]) -> int | None:
    """The fewest seeds that would decide a claim, if the effect and its spread stayed the same.

    It assumes the strictest correction for multiple tests.
    """
    for seeds in range(evidence.seeds + 1, MOST_SEEDS + 1):
        planned = estimate(differences, seeds)
        then = evidence._replace(effect=planned.interval, p=len(CLAIMS) * planned.p)
        if then.finding in DECIDED:
            return seeds
    return None
