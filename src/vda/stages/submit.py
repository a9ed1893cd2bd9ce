"""Write a model's results for the VQA or the VisDial challenge server."""

from pathlib import Path

import numpy as np

from vda.data.batches import DIALOGS_AT_ONCE, QUESTIONS_AT_ONCE, DialogBatches
from vda.data.dialogs import Dialogs
from vda.data.sources import Sources
from vda.datasets.unlabelled import read_unlabelled
from vda.evaluation.submissions import answer_records, rank_records, require_complete
from vda.extractors.store import SHARD_FILE
from vda.files import load_json, save_json
from vda.ops.devices import prepare
from vda.progress import say
from vda.runs import Run
from vda.settings import schema
from vda.training.trained import open_trained


def run(
    exports: tuple[Path],
    run: Run,
    own: Path,
    sources: Sources,
    tests: Path,
    trained: Path,
    unlabelled: schema.Unlabelled,
    runtime: schema.Runtime,
) -> None:
    folder, device = tests / run.task, prepare(runtime.device, runtime.threads, run.seed)
    if (folder / SHARD_FILE).exists():
        sources = sources._replace(stores=[folder / SHARD_FILE])
    model, card, _, store, extras = open_trained(trained, own, sources, device, runtime.precision)
    dialogs = Dialogs.load(folder / "dialogs")
    size = QUESTIONS_AT_ONCE if run.task == "vqa" else DIALOGS_AT_ONCE
    batches = DialogBatches(np.arange(len(dialogs.pictures)), size, dialogs, store, extras)
    if run.task == "vqa":
        records = answer_records(model, batches, card.answers or [], load_json(folder / "ids.json"))
    else:
        records = rank_records(model, batches)
    source = sources.root / str(unlabelled.file(run.task))
    require_complete(records, read_unlabelled(source))
    save_json(exports[0], records)
    say(f"{len(records):,} results: one for each id of {source.name}")
