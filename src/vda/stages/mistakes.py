"""Write the page that shows individual questions, with each model's answer."""

from pathlib import Path

from vda.files import write_bytes
from vda.reports.examples import reported_examples
from vda.reports.mistakes import render
from vda.runs import Run


def run(
    exports: tuple[Path], root: Path, corpus: Path, scores: Path, data: str, runs: list[Run]
) -> None:
    write_bytes(*exports, render([*reported_examples(corpus, scores, runs)], root, data).encode())
