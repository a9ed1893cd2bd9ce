"""The findings on the paper's claims."""

from pathlib import Path
from typing import Any

from vda.evaluation.deciding import decide_all
from vda.reports.tables import save_table
from vda.runs import Run


def run(
    exports: tuple[Path],
    scores: Path,
    data: str,
    runs: list[Run],
    models: dict[str, dict[str, Any]],
    references: bool,
) -> None:
    save_table(decide_all(scores, runs, models, data, references), *exports)
