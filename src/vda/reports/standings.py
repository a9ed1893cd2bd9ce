"""Each score's interval and count, and which model is best by how much."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import pandas as pd

from vda.metrics.intervals import Sample, estimate, is_within_noise, paired, score_interval
from vda.models.names import BLIND, RULES
from vda.reports.tables import variant_of

Seeds = Mapping[str, Sequence[Mapping[str, Sample]]]  # of each model, each with its columns
BASELINES = *RULES, *BLIND.values()
UNBOUNDED = ("mean_rank",)  # the scores that are not percentages


def of_column(seeds: Seeds, column: str) -> dict[str, list[Sample]]:
    """The samples of one column, for each model that has it."""
    found = {model: [s[column] for s in some if column in s] for model, some in seeds.items()}
    return {model: samples for model, samples in found.items() if samples}


def intervals(table: pd.DataFrame, seeds: Seeds) -> pd.DataFrame:
    """The columns NAME_low, NAME_high and NAME_count, with a row for each of the table's."""

    def of_model(some: Sequence[Mapping[str, Sample]]) -> dict[str, float]:
        cells: dict[str, float] = {}
        for column in dict.fromkeys(column for seed in some for column in seed):
            samples = [seed[column] for seed in some if column in seed]
            found = estimate(samples).interval if column in UNBOUNDED else score_interval(samples)
            cells |= {f"{column}_low": found.low, f"{column}_high": found.high}
            cells[f"{column}_count"] = round(fmean(len(one.values) for one in samples))
        return cells

    found = pd.DataFrame([of_model(seeds.get(variant_of(row), [])) for _, row in table.iterrows()])
    return found.astype({name: "Int64" for name in found if name.endswith("_count")})


def standings(seeds: Seeds, columns: Sequence[str]) -> list[dict[str, Any]]:
    """For each column, the best model with its paired lead over the next and the best baseline."""
    found = []
    for column in columns:
        samples = of_column(seeds, column)
        order = sorted(samples, key=lambda model: -fmean(one.mean for one in samples[model]))
        models, baselines = ([m for m in order if (m in BASELINES) == b] for b in (False, True))
        if not (models := models or [m for m in baselines if m not in RULES]):
            continue
        best, leads = models[0], []
        baselines = [model for model in baselines if model != best]
        for role, others in ("next", models[1:]), ("baseline", baselines):
            if others:
                differences = paired(samples[best], samples[others[0]])
                lead = {"role": role, "model": others[0], "lead": estimate(differences).interval}
                leads.append(lead | {"within_noise": bool(is_within_noise(differences))})
        count = round(fmean(len(one.values) for one in samples[best]))
        about = {"column": column, "model": best, "count": count, "leads": leads}
        found.append(about | {"score": score_interval(samples[best])})
    return found
