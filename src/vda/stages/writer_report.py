"""Write the table of captioning or translation scores, and a figure of the attention."""

from collections import defaultdict
from pathlib import Path

from PIL import Image

from vda.datasets.pictures import open_picture, picture_exists
from vda.files import load_json
from vda.metrics.bleu import bleu_sample
from vda.reports.attention import draw_alignments, draw_glances
from vda.reports.standings import intervals
from vda.reports.tables import Result, save_table, writer_table
from vda.runs import Run


def run(
    exports: tuple[Path, ...], root: Path, scores: Path, name: str, data: str, runs: list[Run]
) -> list[Run]:
    table, figure, *_ = exports
    results = [
        Result(run.model, None, run.seed, load_json(scores / run.name / "scores.json"))
        for run in runs
    ]
    seeds = defaultdict(list)
    for run in runs:
        records = load_json(scores / run.name / "predictions.json")
        texts = ([record[key] for record in records] for key in ("written", "references"))
        seeds[run.model].append({"bleu": bleu_sample(*texts)})
    found = writer_table(results, data)
    save_table(found.join(intervals(found, seeds)), table)

    shown = next((run for run in runs if run.model != "no-attention"), runs[0])
    examples = load_json(scores / shown.name / "attention.json")
    note = f"{data}: the first test examples, by {shown.model}, seed {shown.seed}"
    if name == "captions":
        paths = [root / example["picture"] for example in examples]
        blank = Image.new("RGB", (1, 1), "white")  # imported regions come without their images
        pictures = [open_picture(path) if picture_exists(path) else blank for path in paths]
        draw_glances(examples, pictures, note, figure)
    else:
        draw_alignments(examples, note, figure)
    return [shown]
