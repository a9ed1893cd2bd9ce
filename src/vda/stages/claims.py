"""Write the findings on the paper's claims."""

from pathlib import Path
from typing import Any

from vda.evaluation.deciding import decide
from vda.evaluation.gathering import gather
from vda.reports.tables import save_table
from vda.runs import Run


def run(
    exports: tuple[Path, ...],
    scores: Path,
    data: str,
    runs: list[Run],
    models: dict[str, dict[str, Any]],
    references: bool,
    extractor: str,
    is_strict: bool,
) -> None:
    has_images = extractor != "none"
    experiment = gather(
        scores, runs, models, has_references=references, has_images=has_images, is_strict=is_strict
    )
    for table, path, digits in zip(decide(experiment, data), exports, (2, 4, 4), strict=True):
        save_table(table, path, digits)
