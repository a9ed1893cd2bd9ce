"""`vda transfer`: train a dialog model, from a pretrained VQA model or from scratch."""

from dataclasses import replace

import numpy as np

from vda.corpus.batches import DialogBatches
from vda.corpus.dialogs import Dialogs
from vda.corpus.holdout import hold_out
from vda.models import dialog, vqa
from vda.models.core import carry_over
from vda.regions.resident import resident_if_it_fits
from vda.stages.building import new_model
from vda.stages.fitting import fit
from vda.stages.inputs import (
    DIALOGS_AT_ONCE,
    open_reader,
    open_regions,
    open_tokenizer,
    refuse_peeking,
)
from vda.stages.plan import CORPUS, OWN
from vda.stages.runner import Work
from vda.training.devices import device_of
from vda.training.model_folder import load_model
from vda.training.ranking import MAIN, rank

ANSWERS_KEPT = 1000  # among which the model chooses when it is given no candidates


def run(work: Work) -> None:
    settings, store = work.settings.transfer, open_regions(work)
    model, card, schedule = new_model(work, dialog.find(work.run.model, OWN), store)
    if start := work.plan.pretraining(work.run):
        blueprint = vqa.find(start.model, OWN)
        carry_over(load_model(start.model_folder, blueprint, store.extractor), model)

    dialogs, reader = Dialogs.load(CORPUS / "train_dialogs"), open_reader(model, card)
    store = resident_if_it_fits(store, device_of(model))
    held = hold_out(dialogs.pictures, settings.held_out)
    negatives = work.settings.offered_to(work.run.model, "dialog")["negatives"]
    train = DialogBatches(
        np.flatnonzero(~held), settings.batch_size, dialogs, store, reader, negatives
    )
    held_out = train.over(np.flatnonzero(held), DIALOGS_AT_ONCE)
    refuse_peeking(work.run, model, train)
    fit(
        work,
        model,
        replace(card, answers=dialogs.commonest_answers(ANSWERS_KEPT)),
        open_tokenizer(),
        train,
        lambda: rank(model, held_out)[MAIN].retrieval()["mrr"],
        schedule,
    )
