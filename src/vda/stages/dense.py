"""`vda dense`: fine-tune a trained dialog model on the training dialogs' dense relevance."""

import numpy as np

from vda.corpus.batches import DenseBatches, DialogBatches
from vda.corpus.dialogs import Dialogs
from vda.corpus.holdout import hold_out
from vda.errors import InputError
from vda.metrics.ranking import ndcg
from vda.models import dialog
from vda.models.dialog.dense import DenseTuning
from vda.stages.fitting import fit
from vda.stages.inputs import (
    DIALOGS_AT_ONCE,
    open_reader,
    open_regions,
    open_tokenizer,
    open_trained,
)
from vda.stages.plan import CORPUS, OWN
from vda.stages.runner import Work
from vda.training.ranking import MAIN, rank
from vda.training.schedule import Schedule


def run(work: Work) -> None:
    settings, store, start = work.settings, open_regions(work), work.run.before_dense
    model, card = open_trained(work, start, dialog.find(start.model, OWN), store.extractor)
    dialogs = Dialogs.load(CORPUS / "train_dialogs")

    annotated, rounds = dialogs.dense.T
    held = hold_out(dialogs.pictures, settings.transfer.held_out)[annotated]  # as in transfer
    if held.all() or not held.any():
        raise InputError(
            f"Of the {len(held):,} rounds in {settings.data.files.train_relevance}, {held.sum():,} "
            "are held out, and both sides need some. Annotate more, or change transfer.held_out."
        )
    reader = open_reader(model, card)
    held_out = DialogBatches(annotated[held], DIALOGS_AT_ONCE, dialogs, store, reader)

    def held_out_ndcg() -> float | None:
        ranks = rank(model, held_out)[MAIN].ranks
        return ndcg(ranks[np.arange(len(ranks)), rounds[held]], dialogs.relevance[held])

    tuning = settings.dense
    backbone_rate = settings.offered_to(start.model, "dialog")["fine_tune_rate"]
    fit(
        work,
        model,
        card,
        open_tokenizer(),
        DenseBatches(np.flatnonzero(~held), tuning.batch_size, held_out),
        held_out_ndcg,
        Schedule.of(tuning.model_dump() | {"fine_tune_rate": backbone_rate}),
        through=DenseTuning(model),
    )
