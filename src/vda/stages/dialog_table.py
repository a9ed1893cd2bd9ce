"""Table 2, with a clean history, Table 3, with a noisy one, and their companions."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from vda.data.antecedents import Antecedents
from vda.data.dialogs import REPORTED, Dialogs, reported_sets
from vda.evaluation.floors import dialog_floor
from vda.files import load_json
from vda.metrics.intervals import score_interval
from vda.reports.companions import OF_PRONOUNS, histories_table, pronouns_table
from vda.reports.doubts import FLOOR
from vda.reports.tables import Result, dialog_table, save_hardware, save_table, with_floor
from vda.runs import Run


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

    def saved(file: str) -> dict[str, list[dict[str, np.ndarray]]]:
        found = defaultdict(list)
        for run in (run for run in runs if (scores / run.name / file).exists()):
            found[run.model].append(dict(np.load(scores / run.name / file)))
        return found

    if name == "histories":
        table = histories_table(saved("histories.npz"), sets, data)
    elif name == "pronouns":
        attention = {
            m: [s["attention"] for s in seeds] for m, seeds in saved("pronouns.npz").items()
        }
        table = pd.DataFrame(columns=OF_PRONOUNS)
        if (companions / "antecedents.json").exists():
            table = pronouns_table(attention, Antecedents.load(companions / "antecedents"), data)
    else:
        history, train = (
            "clean" if name == "table2" else "noisy",
            Dialogs.load(corpus / "train_dialogs"),
        )
        results = [
            Result(run.model, None, run.seed, load_json(scores / run.name / "scores.json")[history])
            for run in runs
        ]
        by_round = {m: [s[history] for s in seeds] for m, seeds in saved("examples.npz").items()}
        table = _of_the_paper(results, by_round, train, sets[REPORTED], data)
    save_table(table, *exports)
    save_hardware((scores / run.name for run in runs), out)


def _of_the_paper(
    results: list[Result],
    by_round: dict[str, list[np.ndarray]],
    train: Dialogs,
    reported: Dialogs,
    data: str,
) -> pd.DataFrame:
    floor, ranks = dialog_floor(train, reported)
    by_round, owners = by_round | {FLOOR: [100 / ranks]}, np.nonzero(reported.asked)[0]
    table = dialog_table(with_floor(results, lambda: floor), data, reported.side)
    _, low, high = zip(
        *(score_interval(np.stack(by_round[m]), owners) for m in table["model"]), strict=True
    )
    count, candidates = len(reported.pictures), reported.candidates
    return table.assign(mrr_low=low, mrr_high=high, dialogs=count, candidates=candidates)
