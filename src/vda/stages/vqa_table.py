"""Table 1."""

from pathlib import Path

from vda.data.questions import Questions
from vda.data.split import Split
from vda.evaluation.answering import rule_of
from vda.evaluation.floors import vqa_floor
from vda.files import load_json
from vda.reports.tables import Result, save_hardware, save_table, table1, with_floor
from vda.runs import Run
from vda.scoring.rules import Metric


def run(
    out: Path,
    exports: tuple[Path],
    corpus: Path,
    splits: Path,
    scores: Path,
    data: str,
    runs: list[Run],
    cp: str | None,
    metric: Metric,
) -> None:
    def result(run: Run) -> Result:
        found = load_json(scores / run.name / "scores.json")
        by_split = {f"{run.split}_{key}": value for key, value in found.items() if key != "rule"}
        return Result(run.model, run.gamma, run.seed, by_split)

    def floor() -> dict[str, float | None]:
        return {
            f"{name}_{key}": value
            for name in dict.fromkeys(str(run.split) for run in runs)
            for key, value in vqa_floor(
                questions, Split.load(splits / name / "split"), metric
            ).items()
        }

    questions = Questions.load(corpus / "questions")
    results = with_floor([*map(result, runs)], floor)
    table = table1(results, data, bool(cp), questions.reported)
    save_table(table.assign(rule=str(rule_of(questions, metric))), *exports)
    save_hardware((scores / run.name for run in runs), out)
