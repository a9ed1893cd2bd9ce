"""`vda report captions` and `translation`: the table, and a picture of the attention."""

from pathlib import Path

from PIL import Image

from vda.files import load_json
from vda.formats.pictures import open_picture
from vda.reports.attention import draw_alignments, draw_glances
from vda.reports.tables import Result, save_table, writer_table
from vda.stages.runner import Work
from vda.stages.tracking import Tracker


def run(work: Work) -> None:
    data, task, (table, figure) = work.settings.data, work.job.folder.name, work.job.exports
    runs = work.plan.runs(task)
    results = [
        Result(run.model, None, run.seed, load_json(run.score_folder / "scores.json"))
        for run in runs
    ]
    save_table(writer_table(results, data.name), table)

    shown = next((run for run in runs if run.model != "no-attention"), runs[0])
    examples = load_json(shown.score_folder / "attention.json")
    note = f"{data.name}: the first test examples, by {shown.model}, seed {shown.seed}"
    if task == "captions":
        paths = [Path(data.root, example["picture"]) for example in examples]
        blank = Image.new("RGB", (1, 1), "white")  # imported regions come without their pictures
        pictures = [open_picture(path) if path.is_file() else blank for path in paths]
        draw_glances(examples, pictures, note, figure)
    else:
        draw_alignments(examples, note, figure)
    tracker = Tracker(work.plan)
    for run in runs:
        tracker.enter(run, figure=figure if run == shown else None)
