"""`vda transfer`: train a dialog model, from a pretrained VQA model or from scratch."""

import numpy as np

from vda.corpus.batches import DialogBatches
from vda.corpus.dialogs import Dialogs
from vda.corpus.holdout import hold_out
from vda.models.core import carry_over
from vda.models.dialog import MODELS, DialogModel
from vda.models.vqa import MODELS as VQA_MODELS
from vda.stages.fitting import fit
from vda.stages.inputs import DIALOGS_AT_ONCE, open_regions
from vda.stages.plan import CORPUS
from vda.stages.runner import Work
from vda.training.model_folder import load_model
from vda.training.ranking import MAIN, rank

HOLD_OUT_SEED = 0  # every model and seed is chosen on the same dialogs


def run(work: Work) -> None:
    settings, store = work.settings.transfer, open_regions(work)
    dialogs = Dialogs.load(CORPUS / "train_dialogs")
    held = hold_out(dialogs.pictures, settings.held_out, HOLD_OUT_SEED)
    held_out = DialogBatches(np.flatnonzero(held), DIALOGS_AT_ONCE, dialogs, store)

    def initialize(model: DialogModel) -> None:
        if start := work.plan.pretraining(work.run):
            carry_over(load_model(start.model_folder, VQA_MODELS, store.extractor), model)

    fit(
        work,
        MODELS[work.run.model],
        settings,
        store,
        DialogBatches(
            np.flatnonzero(~held), settings.batch_size, dialogs, store, settings.negatives
        ),
        lambda model: rank(model, held_out)[MAIN].retrieval()["mrr"],
        initialize=initialize,
    )
