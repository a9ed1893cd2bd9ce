"""Score a dialog model on the validation dialogs, with a clean and a noisy history."""

import shutil
from pathlib import Path

import numpy as np

from vda.data.batches import DIALOGS_AT_ONCE, SLOW_DIALOGS, DialogBatches
from vda.data.dialogs import Dialogs
from vda.data.sources import Sources
from vda.evaluation.companions import Versions, of_other_dialogs
from vda.evaluation.dialog import evaluate_dialog
from vda.evaluation.peeking import refuse_peeking
from vda.files import save_json
from vda.models.names import CONTROLS, NOISE_BASELINE
from vda.ops.devices import prepare
from vda.runs import Run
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
    runtime: Runtime,
) -> None:
    device = prepare(runtime.device, runtime.threads, run.seed)
    model, card, file, store, extras = open_trained(
        trained, own, sources, device, runtime.precision
    )
    dialogs = Dialogs.load(sources.corpus / "val_dialogs").first(first)
    size = SLOW_DIALOGS if model.is_slow else DIALOGS_AT_ONCE
    test = DialogBatches(np.arange(len(dialogs.pictures)), size, dialogs, store, extras)
    refuse_peeking(file, model, test)  # a leak may open only in training
    versions = Versions(sources.corpus, noise, companions)
    evaluate_dialog(
        model,
        test,
        sources.tokenizer(),
        versions,
        amounts,
        levels,
        out,
        resume,
        is_a_row=run.model not in CONTROLS,
    )
    if levels and run.model == NOISE_BASELINE:
        held_out = of_other_dialogs(model, test, Dialogs.load(noise / "words/held_out"))
        clean = held_out.of(held_out.dialogs).mrr
        costs = [(n, clean - held_out.stored(noise / f"words/held_out{n}").mrr) for n in levels]
        save_json(out / "costs.json", costs)
    shutil.copy(trained / "curves.json", out)
    save_json(out / "hardware.json", card.hardware)
