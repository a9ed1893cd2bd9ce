"""`vda submit`: a model's results on a test split, as the challenge's server takes them."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vda.corpus.batches import DialogBatches
from vda.corpus.dialogs import Dialogs
from vda.errors import VdaError
from vda.files import load_json, save_json
from vda.formats.unlabelled import Unlabelled, read_unlabelled
from vda.models import dialog, vqa
from vda.nn import DialogModel, QuestionBatch, VqaModel
from vda.progress import say, track
from vda.regions.store import SHARD_FILE, RegionStore
from vda.stages.inputs import (
    DIALOGS_AT_ONCE,
    QUESTIONS_AT_ONCE,
    open_reader,
    open_regions,
    open_trained,
)
from vda.stages.plan import OWN, TESTS
from vda.stages.runner import Work
from vda.training.precision import predicting
from vda.training.ranking import MAIN, rank

Records = list[dict[str, Any]]


def run(work: Work) -> None:
    run, settings, folder = work.run, work.settings, TESTS / work.run.task
    extracted = (folder / SHARD_FILE).exists()
    store = RegionStore([folder / SHARD_FILE]) if extracted else open_regions(work)
    blueprint = (vqa if run.task == "vqa" else dialog).find(run.before_dense.model, OWN)
    model, card = open_trained(work, run, blueprint, store.extractor)
    dialogs = Dialogs.load(folder / "dialogs")
    rows = np.arange(len(dialogs.pictures))
    size = QUESTIONS_AT_ONCE if run.task == "vqa" else DIALOGS_AT_ONCE
    batches = DialogBatches(rows, size, dialogs, store, open_reader(model, card))
    if isinstance(model, VqaModel):
        records = _answers(model, batches, card.answers or [], load_json(folder / "ids.json"))
    else:
        assert isinstance(model, DialogModel)
        records = _last_ranks(model, batches)
    source = Path(settings.data.root, str(settings.unlabelled.file(run.task)))
    require_complete(records, read_unlabelled(source))
    save_json(work.job.exports[0], records)
    say(f"{len(records):,} results: one for each id of {source.name}")


def _answers(
    model: VqaModel, batches: DialogBatches, answers: list[str], ids: list[int]
) -> Records:
    chosen = []
    with predicting(model) as device:
        for asked in track(batches, "answer", len(batches)):
            picture = torch.arange(len(asked.seed))
            unknown = torch.zeros_like(picture), torch.zeros(len(picture), len(answers))
            batch = QuestionBatch(asked.question[:, 0], asked.regions, picture, *unknown)
            chosen += model(batch.to(device)).logits.argmax(dim=-1).tolist()
    return [{"question_id": i, "answer": answers[n]} for i, n in zip(ids, chosen, strict=True)]


def _last_ranks(model: DialogModel, batches: DialogBatches) -> Records:
    asked = batches.dialogs.asked
    last = np.arange(asked.shape[1]) == asked.sum(axis=1, keepdims=True) - 1
    return batches.dialogs.records(last, ranks=rank(model, batches)[MAIN].ranks[last].tolist())


def require_complete(records: Records, asked: Unlabelled) -> None:
    """Against the file itself. A server refuses results that lack an id, or repeat one."""
    wanted: Counter[Any] = Counter(
        asked.ids or ((d.image, len(d.rounds)) for d in asked.file.dialogs)
    )
    found = Counter(
        r["question_id"] if asked.ids else (r.get("image_id", r.get("image")), r["round_id"])
        for r in records
    )
    if astray := list((wanted - found) + (found - wanted)):
        raise VdaError(
            f"The results differ from {asked.file.path} in {len(astray):,} ids, first {astray[0]}. "
            "Run the pipeline again, so that it reads the file anew."
        )
