"""Write the scores for each of the data's own categories."""

from pathlib import Path

from vda.reports.categories import by_category
from vda.reports.examples import reported_examples
from vda.reports.tables import save_table
from vda.runs import Run


def run(exports: tuple[Path], corpus: Path, scores: Path, data: str, runs: list[Run]) -> None:
    save_table(by_category(reported_examples(corpus, scores, runs), data), *exports)
