"""Train a dialog model, from a pretrained VQA model or from scratch."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vda.data.batches import DIALOGS_AT_ONCE, DialogBatches
from vda.data.dialogs import Dialogs
from vda.data.holdout import hold_out
from vda.data.sources import Sources
from vda.evaluation.peeking import refuse_peeking
from vda.evaluation.ranking import MAIN, rank
from vda.evaluation.written_dialogs import Writer
from vda.extractors.resident import resident_if_it_fits
from vda.models.catalog import find
from vda.ops.devices import prepare
from vda.runs import Run
from vda.settings.schema import Runtime
from vda.training.fit import Destination, carry_over, fit, new_model, within_budget
from vda.training.model_folder import load_card, load_model
from vda.training.precision import place
from vda.training.schedule import Schedule

ANSWERS_KEPT = 1000  # the answers that the model chooses from when it is given no candidates


def run(
    run: Run,
    own: Path,
    sources: Sources,
    model: dict[str, Any],
    transfer: dict[str, Any],
    runtime: Runtime,
    destination: Destination,
    start: Path | None = None,
) -> None:
    blueprint, tokenizer = find(run.task, run.model, own), sources.tokenizer()
    dialogs, store = Dialogs.load(sources.corpus / "train_dialogs"), sources.regions(blueprint.kind)
    offered = model | transfer | {"gamma": None, "words": tokenizer.get_vocab_size()}

    device = prepare(runtime.device, runtime.threads, run.seed)
    network, card = new_model(blueprint, run.model, offered, store, sources.corpus)
    if start:
        first = load_card(start)
        carry_over(load_model(start, find(first.task, first.model, own), store.extractor), network)
    extras = sources.extras(place(network, device, runtime.precision), card.architecture)
    held = hold_out(dialogs.pictures, transfer["held_out"], given=dialogs.chosen_on)
    store = resident_if_it_fits(store, device)
    rows, held = within_budget(
        network, np.flatnonzero(~held), np.flatnonzero(held), dialogs.pictures, transfer
    )
    train = DialogBatches(
        rows, transfer["batch_size"], dialogs, store, extras, transfer["negatives"]
    )
    held_out = train.over(held, DIALOGS_AT_ONCE)
    refuse_peeking(blueprint.own, network, train)

    def held_out_score() -> float | None:
        if not network.responder or network.responder.can_rank:
            return rank(network, held_out)[MAIN].retrieval()["mrr"]
        few = replace(held_out, rows=np.arange(len(held)), dialogs=dialogs.only(np.sort(held)))
        return Writer.of(network.responder, few, "auto", None).score()

    fit(
        network,
        replace(card, answers=dialogs.commonest_answers(ANSWERS_KEPT)),
        tokenizer,
        train,
        held_out_score,
        Schedule.of(offered),
        destination,
    )
