"""Score a dialog model on the validation dialogs, with a clean and a noisy history."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from vda.data.batches import DIALOGS_AT_ONCE, SLOW_DIALOGS, DialogBatches
from vda.data.dialogs import REPORTED, Dialogs
from vda.data.sources import Sources
from vda.evaluation.dialog import evaluate_dialog
from vda.evaluation.history_scores import Versions, of_other_dialogs
from vda.evaluation.peeking import refuse_peeking
from vda.evaluation.written_dialogs import Writer
from vda.files import save_json
from vda.inference.pictures import UNSEEN
from vda.inference.trained import TrainedModel
from vda.models.names import CONTROLS, NOISE_BASELINE
from vda.ops.devices import prepare
from vda.runs import Run
from vda.scoring.rules import Metric, Rule
from vda.settings.schema import Runtime
from vda.training.trained import open_trained


def run(
    out: Path,
    resume: Path,
    own: Path,
    sources: Sources,
    trained: Path,
    noise: Path,
    companions: Path,
    run: Run,
    amounts: list[int],
    levels: list[int],
    first: int | None,
    metric: Metric,
    history_dialogs: int,
    runtime: Runtime,
) -> None:
    device = prepare(runtime.device, runtime.threads, run.seed)
    model, card, file, store, extras = open_trained(
        trained, own, sources, device, runtime.precision
    )
    dialogs = Dialogs.load(sources.corpus / "val_dialogs").first(first)
    size = SLOW_DIALOGS if model.is_slow else DIALOGS_AT_ONCE
    test = DialogBatches(np.arange(len(dialogs.pictures)), size, dialogs, store, extras)
    refuse_peeking(file, model, test)  # a model may learn to peek only during training
    versions = Versions(sources.corpus, noise, companions)
    chat, is_a_row = model.responder, run.model not in CONTROLS
    scores: dict[str, dict[str, float | None]] = {"clean": {}, "noisy": {}}
    if not chat or chat.can_rank:
        tokenizer = sources.tokenizer()
        scores = evaluate_dialog(
            model, test, tokenizer, versions, amounts, levels, out, resume, is_a_row=is_a_row
        )
    if chat:
        writer = Writer.of(chat, test, metric, resume)
        noisy = Dialogs.load(noise / "words" / REPORTED).first(first)
        scores = {
            key: scores[key] | more for key, more in writer.for_the_tables(noisy, out).items()
        }
    save_json(out / "scores.json", scores, indent=1)
    if is_a_row and history_dialogs:
        if not chat:
            responder = TrainedModel(trained, model, card, sources.tokenizer(), None, extras)
            writer = _writer_for_trained(responder, test, history_dialogs)
        has_given = (companions / f"{REPORTED}.json").exists()
        given = Dialogs.load(companions / REPORTED).first(first) if has_given else None
        found = writer.under_each_history(history_dialogs, given)
        np.savez_compressed(out / "written_histories.npz", allow_pickle=False, **found)
    if levels and run.model == NOISE_BASELINE:
        held_out = of_other_dialogs(model, test, Dialogs.load(noise / "words/held_out"))
        clean = held_out.of(held_out.dialogs).mrr
        costs = [(n, clean - held_out.stored(noise / f"words/held_out{n}").mrr) for n in levels]
        save_json(out / "costs.json", costs)
    shutil.copy(trained / "curves.json", out)
    save_json(out / "hardware.json", card.hardware)


def _writer_for_trained(model: TrainedModel, batches: DialogBatches, count: int) -> Writer:
    """A `Writer` that scores by exact match, since a trained model picks a training answer."""
    images = {}
    for d, key in enumerate(batches.dialogs.pictures[:count]):
        regions, picture = (
            batches.pictures.regions(row := np.array([d])),
            batches.pictures.pictures(row),
        )
        images[key] = replace(UNSEEN, key=key, regions=regions, picture=picture)
    return Writer(model, batches.dialogs, images, Rule("exact"), None)
