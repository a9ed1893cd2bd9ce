"""Fine-tune a trained dialog model on the training dialogs' dense relevance."""

from pathlib import Path
from typing import Any

import numpy as np

from vda.data.batches import DIALOGS_AT_ONCE, DenseBatches, DialogBatches
from vda.data.dialogs import Dialogs
from vda.data.holdout import hold_out
from vda.data.sources import Sources
from vda.errors import InputError
from vda.evaluation.ranking import MAIN, rank
from vda.metrics.ranking import ndcg
from vda.models.dialog.dense import DenseTuning
from vda.ops.devices import prepare
from vda.runs import Run
from vda.settings.schema import Runtime, Training
from vda.training.fit import Destination, fit
from vda.training.schedule import Schedule
from vda.training.trained import open_trained


def run(
    run: Run,
    own: Path,
    sources: Sources,
    start: Path,
    model: dict[str, Any],
    dense: Training,
    held_out: float,
    runtime: Runtime,
    destination: Destination,
) -> None:
    device = prepare(runtime.device, runtime.threads, run.seed)
    network, card, _, store, extras = open_trained(start, own, sources, device, runtime.precision)
    dialogs = Dialogs.load(sources.corpus / "train_dialogs")

    annotated, rounds = dialogs.dense.T
    held = hold_out(dialogs.pictures, held_out, given=dialogs.chosen_on)[annotated]
    if held.all() or not held.any():
        raise InputError(
            f"Of the {len(held):,} rounds in data.files.train_relevance, {held.sum():,} are held "
            "out, but training and validation both need some. Annotate more, or change "
            "transfer.held_out."
        )
    every = DialogBatches(annotated, DIALOGS_AT_ONCE, dialogs, store, extras)
    validation = every.over(annotated[held], DIALOGS_AT_ONCE)

    def held_out_ndcg() -> float | None:
        ranks = rank(network, validation)[MAIN].ranks
        return ndcg(ranks[np.arange(len(ranks)), rounds[held]], dialogs.relevance[held])

    fit(
        network,
        card,
        sources.tokenizer(),
        DenseBatches(np.flatnonzero(~held), dense.batch_size, every),
        held_out_ndcg,
        Schedule.of(dense.model_dump() | {"fine_tune_rate": model.get("fine_tune_rate")}),
        destination,
        through=DenseTuning(network),
    )
