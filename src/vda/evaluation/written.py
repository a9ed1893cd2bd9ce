"""Scoring the answers that a project's models generate, with the same code as `vda test`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vda.asking.answering import Answering, count_faults, failure_of
from vda.asking.requests import FAILED, Reply, Request, Responder, Shown
from vda.asking.store import Store
from vda.data.batches import PictureTable
from vda.data.prepared import Extras
from vda.files import hash_of
from vda.progress import say, track


def store_for(model: Responder, extras: Extras, kept: Path | None) -> Path | None:
    """The cache file for replies. A server's is shared, so other seeds and runs reuse it.

    `kept` is the job's own folder for unfinished work.
    """
    folder = extras.cache if model.is_remote else kept
    return folder and folder / f"replies-{hash_of([model.name, model.facts()])}.jsonl"


def replies_to(model: Responder, requests: Sequence[Request], store: Path | None) -> list[Reply]:
    """The model's replies. A failed request fails the job, so that the next run repeats it."""
    with Store.locked(store) as kept:
        answering = Answering(model, kept, requests)
        if model.is_remote and answering.due:
            say(f"{answering.due:,} requests go to {model.name}.")
        replies = answering.run("answer")
    if failure := failure_of(model.name, replies):
        raise failure
    return replies


def images_of(pictures: PictureTable, rows: np.ndarray) -> list[Shown]:
    """The image of each of the `rows`."""
    _, first, place = np.unique(pictures.ids[rows], return_index=True, return_inverse=True)
    found = pictures.pictures(rows[first])
    assert found
    shown = [Shown.of(opener) for opener in track(found.openers, "read the images", len(first))]
    return [shown[n] for n in place]


def faults_of(replies: Sequence[Reply]) -> dict[str, float | None]:
    """The columns `refused` and `cut_off`."""
    counts = count_faults(replies)
    return {fault.replace(" ", "_"): counts[fault] for fault in counts if fault != FAILED}
