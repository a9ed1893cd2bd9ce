"""Table 2, with a clean history, and Table 3, with a noisy one."""

from pathlib import Path

from vda.data.dialogs import Dialogs
from vda.evaluation.floors import dialog_floor
from vda.files import load_json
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
) -> None:
    def result(run: Run) -> Result:
        found = load_json(scores / run.name / "scores.json")
        return Result(run.model, None, run.seed, found["clean" if name == "table2" else "noisy"])

    def floor() -> dict[str, float | None]:
        return dialog_floor(Dialogs.load(corpus / "train_dialogs"), reported)

    reported = Dialogs.load(corpus / "val_dialogs")
    save_table(dialog_table(with_floor([*map(result, runs)], floor), data, reported.side), *exports)
    save_hardware((scores / run.name for run in runs), out)
