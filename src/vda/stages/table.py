"""`vda report table1`, `table2` and `table3`."""

from collections.abc import Sequence

from vda.corpus.dialogs import Dialogs
from vda.corpus.questions import Questions
from vda.corpus.split import Split
from vda.files import load_json, save_json
from vda.reports.doubts import FLOOR
from vda.reports.floors import dialog_floor, vqa_floor
from vda.reports.tables import Result, dialog_table, save_table, table1
from vda.stages.plan import CORPUS, SPLITS, Run
from vda.stages.runner import Work
from vda.stages.tracking import Tracker


def run(work: Work) -> None:
    name, data = work.job.folder.name, work.settings.data.name
    runs = work.plan.runs("vqa" if name == "table1" else "dialog")

    def result(run: Run) -> Result:
        scores = load_json(run.score_folder / "scores.json")
        if run.split:
            scores = {f"{run.split}_{metric}": value for metric, value in scores.items()}
        else:
            scores = scores["clean" if name == "table2" else "noisy"]
        return Result(run.model, run.gamma, run.seed, scores)

    results, official = [*map(result, runs)], bool(work.settings.data.files.cp_test_questions)
    if all(run.model != FLOOR for run in runs):
        floor = _vqa_floor(work.settings.stages.splits) if name == "table1" else _dialog_floor()
        results += [Result(FLOOR, None, seed, floor) for seed in work.settings.sweep.seeds]
    table = table1(results, data, official) if name == "table1" else dialog_table(results, data)
    save_table(table, *work.job.exports)
    machines = {load_json(run.score_folder / "hardware.json") for run in runs}
    save_json(work.out / "hardware.json", sorted(machines))
    tracker = Tracker(work.plan)
    for trained in runs:  # some may have come from DVC's cache, and never have run here
        tracker.enter(trained)


def _vqa_floor(splits: Sequence[str]) -> dict[str, float | None]:
    questions = Questions.load(CORPUS / "questions")
    return {
        f"{split}_{metric}": value
        for split in splits
        for metric, value in vqa_floor(questions, Split.load(SPLITS / split / "split")).items()
    }


def _dialog_floor() -> dict[str, float | None]:
    return dialog_floor(*(Dialogs.load(CORPUS / f"{side}_dialogs") for side in ("train", "val")))
