"""Table 2, with a clean history, and Table 3, with a noisy one."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from vda.data.dialogs import Dialogs
from vda.evaluation.floors import dialog_floor
from vda.files import load_json
from vda.metrics.intervals import score_interval
from vda.reports.doubts import FLOOR
from vda.reports.tables import Result, dialog_table, save_hardware, save_table, with_floor
from vda.runs import Run


def run(
    out: Path,
    exports: tuple[Path],
    corpus: Path,
    scores: Path,
    name: str,
    data: str,
    runs: list[Run],
    first: int | None,
) -> None:
    history = "clean" if name == "table2" else "noisy"
    train, reported = (
        Dialogs.load(corpus / "train_dialogs"),
        Dialogs.load(corpus / "val_dialogs").first(first),
    )
    results, by_round = [], defaultdict(list)
    for run in runs:
        found = load_json(scores / run.name / "scores.json")
        results.append(Result(run.model, None, run.seed, found[history]))
        by_round[run.model].append(np.load(scores / run.name / "examples.npz")[history])
    floor, ranks = dialog_floor(train, reported)
    by_round[FLOOR].append(100 / ranks)

    table = dialog_table(with_floor(results, lambda: floor), data, reported.side)
    owners = np.nonzero(reported.asked)[0]
    _, low, high = zip(
        *(score_interval(np.stack(by_round[m]), owners) for m in table["model"]), strict=True
    )
    save_table(table.assign(mrr_low=low, mrr_high=high, dialogs=len(reported.pictures)), *exports)
    save_hardware((scores / run.name for run in runs), out)
