"""Draw a figure of the VQA models, as PNG and as PDF."""

from pathlib import Path

from vda.reports.vqa_figures import VqaFigures
from vda.runs import Run


def run(
    out: Path,
    exports: tuple[Path, ...],
    root: Path,
    corpus: Path,
    splits: Path,
    scores: Path,
    name: str,
    data: str,
    runs: list[Run],
) -> list[Run] | None:
    split = "cp" if any(run.split == "cp" for run in runs) else "v2"
    draw = getattr(VqaFigures(root, corpus, splits, scores, out), name)
    note = f"{data}, cp split" if split == "cp" else data
    return draw([run for run in runs if run.split == split], note, exports[0])
