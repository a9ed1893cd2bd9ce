"""Table 2, with a clean history, Table 3, with a noisy one, and their companions."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from vda.data.antecedents import Antecedents
from vda.data.dialogs import REPORTED, Dialogs, reported_sets
from vda.evaluation.floors import dialog_floor
from vda.evaluation.outcomes import Outcomes
from vda.files import load_json
from vda.metrics.intervals import Sample, score_interval
from vda.metrics.partial import UNKNOWN
from vda.models.names import BLIND, PRIOR
from vda.reports.companions import OF_PRONOUNS, histories_table, pronouns_table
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
        table = _of_the_pronouns(_saved(scores, runs, "pronouns.npz"), companions, data)
    else:
        train = Dialogs.load(corpus / "train_dialogs")
        table = _of_the_paper(scores, runs, HISTORY[name], train, sets[REPORTED], data)
    save_table(table, *exports)
    save_hardware((scores / run.name for run in runs), out)


def _saved(scores: Path, runs: list[Run], file: str) -> Saved:
    found = defaultdict(list)
    for run in (run for run in runs if (scores / run.name / file).exists()):
        found[run.model].append(dict(np.load(scores / run.name / file)))
    return found


def _of_the_pronouns(saved: Saved, companions: Path, data: str) -> pd.DataFrame:
    if not (companions / "antecedents.json").exists():
        return pd.DataFrame(columns=OF_PRONOUNS)
    attention = {model: [seed["attention"] for seed in seeds] for model, seeds in saved.items()}
    return pronouns_table(attention, Antecedents.load(companions / "antecedents"), data)


def _of_the_paper(
    scores: Path, runs: list[Run], history: str, train: Dialogs, reported: Dialogs, data: str
) -> pd.DataFrame:
    results = [
        Result(run.model, None, run.seed, load_json(scores / run.name / "scores.json")[history])
        for run in runs
    ]
    floor, ranks = dialog_floor(train, reported)
    results += [Result(PRIOR, None, seed, floor) for seed in seeds_of(runs)]
    table, owners = dialog_table(results, data, reported.side), np.nonzero(reported.asked)[0]
    saved = _saved(scores, runs, "examples.npz") | {PRIOR: [{history: 100 / ranks}]}
    samples = {m: [Sample(seed[history], owners) for seed in seeds] for m, seeds in saved.items()}
    intervals = (score_interval(samples[m]) if m in samples else UNKNOWN for m in table["model"])
    _, low, high = zip(*intervals, strict=True)
    count, candidates = len(reported.pictures), reported.candidates
    table = table.assign(mrr_low=low, mrr_high=high, dialogs=count, candidates=candidates)
    table = with_leads(table, "mrr_lead", samples, BLIND["dialog"])
    return _with_written(table, scores, runs, f"written_{history}")


def _with_written(table: pd.DataFrame, scores: Path, runs: list[Run], stem: str) -> pd.DataFrame:
    """With the interval and the rule of the written answers, if some row has any."""
    seeds = defaultdict(list)
    for run in (run for run in runs if Outcomes.are_in(scores / run.name, stem)):
        seeds[run.model].append(Outcomes.of(scores / run.name, stem))
    if not seeds:
        return table
    found = {model: score_interval([one.sample for one in some]) for model, some in seeds.items()}
    _, low, high = zip(*(found.get(model, UNKNOWN) for model in table["model"]), strict=True)
    table = table[sorted(table, key=lambda name: name.startswith("written"))]
    return table.assign(written_low=low, written_high=high, rule=next(iter(seeds.values()))[0].rule)
