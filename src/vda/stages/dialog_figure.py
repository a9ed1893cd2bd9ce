"""Draw a figure of the dialog models, as PNG and as PDF."""

from pathlib import Path

from vda.reports.dialog_figures import DialogFigures
from vda.runs import Run


def run(
    out: Path,
    exports: tuple[Path, ...],
    root: Path,
    scores: Path,
    name: str,
    data: str,
    runs: list[Run],
) -> None:
    getattr(DialogFigures(root, scores, out, data, runs), name)(exports[0])
