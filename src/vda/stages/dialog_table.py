"""Write Table 2 (clean history), Table 3 (noisy history), or the histories or pronouns table."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from vda.data.antecedents import Antecedents
from vda.data.dialogs import REPORTED, Dialogs, reported_sets
from vda.evaluation.floors import dialog_floor
from vda.evaluation.outcomes import WRITTEN, Outcomes
from vda.evaluation.samples import Samples, load_samples, of_rounds
from vda.files import load_json, save_json
from vda.models.names import BLIND, PRIOR
from vda.reports.history_tables import OF_PRONOUNS, histories_table, pronouns_table
from vda.reports.standings import Seeds, intervals, of_column, standings
from vda.reports.tables import Result, dialog_table, save_hardware, save_table, with_leads
from vda.runs import Run, seeds_of

HISTORY = {"table2": "clean", "table3": "noisy"}
Saved = dict[str, list[dict[str, np.ndarray]]]  # each model's seeds, and their arrays by name


def run(
    out: Path,
    exports: tuple[Path],
    corpus: Path,
    companions: Path,
    scores: Path,
    name: str,
    data: str,
    runs: list[Run],
    first: int | None,
) -> None:
    sets = reported_sets(corpus)
    sets[REPORTED] = sets[REPORTED].first(first)
    if name == "histories":
        ranked, written = (_saved(scores, runs, f"{s}histories.npz") for s in ("", "written_"))
        table = histories_table(
            [*dict.fromkeys(r.model for r in runs)], ranked, written, sets, data
        )
    elif name == "pronouns":
        table = _pronouns_table(_saved(scores, runs, "pronouns.npz"), companions, data)
    else:
        train = Dialogs.load(corpus / "train_dialogs")
        table, seeds = _paper_table(scores, runs, HISTORY[name], train, sets[REPORTED], data)
        save_json(out / "standings.json", standings(seeds, ["mrr", "written"]))
    save_table(table, *exports)
    save_hardware((scores / run.name for run in runs), out)


def _saved(scores: Path, runs: list[Run], file: str) -> Saved:
    found = defaultdict(list)
    for run in (run for run in runs if (scores / run.name / file).exists()):
        found[run.model].append(dict(np.load(scores / run.name / file)))
    return found


def _pronouns_table(saved: Saved, companions: Path, data: str) -> pd.DataFrame:
    if not (companions / "antecedents.json").exists():
        return pd.DataFrame(columns=OF_PRONOUNS)
    attention = {model: [seed["attention"] for seed in seeds] for model, seeds in saved.items()}
    return pronouns_table(attention, Antecedents.load(companions / "antecedents"), data)


def _paper_table(
    scores: Path, runs: list[Run], history: str, train: Dialogs, reported: Dialogs, data: str
) -> tuple[pd.DataFrame, Seeds]:
    results = [
        Result(run.model, None, run.seed, load_json(scores / run.name / "scores.json")[history])
        for run in runs
    ]
    baseline, ranks = dialog_floor(train, reported)
    results += [Result(PRIOR, None, seed, baseline) for seed in seeds_of(runs)]
    seeds = defaultdict[str, list[Samples]](list)
    for run in runs:
        ranked, written = (
            load_samples(scores / run.name, f"{w}_{history}") for w in ("", "_written")
        )
        seeds[run.model].append(ranked | written)
    seeds[PRIOR] = [of_rounds(ranks, reported)] * len(seeds_of(runs))
    table = dialog_table(results, data, reported.side)
    bounds = intervals(table, seeds)
    table = table.join(bounds[["mrr_low", "mrr_high"]])
    table = table.assign(dialogs=len(reported.pictures), candidates=reported.candidates)
    table = with_leads(table, "mrr_lead", of_column(seeds, "mrr"), BLIND["dialog"])
    table = table[sorted(table, key=lambda name: name.startswith("written"))]
    if writers := [run for run in runs if Outcomes.are_in(scores / run.name, WRITTEN)]:
        table = table.assign(rule=Outcomes.of(scores / writers[0].name, WRITTEN).rule)
    return table.join(bounds.drop(columns=["mrr_low", "mrr_high"])), seeds
