"""Score a dialog model on the validation dialogs, with a clean and a noisy history."""

from pathlib import Path

import numpy as np

from vda.data.batches import DIALOGS_AT_ONCE, SLOW_DIALOGS, DialogBatches
from vda.data.dialogs import Dialogs
from vda.data.sources import Sources
from vda.evaluation.dialog import evaluate_dialog
from vda.evaluation.peeking import refuse_peeking
from vda.files import save_json
from vda.ops.devices import prepare
from vda.settings.schema import Runtime
from vda.training.trained import open_trained


def run(
    out: Path,
    resume: Path,
    own: Path,
    sources: Sources,
    trained: Path,
    noise: Path,
    seed: int,
    kinds: list[str],
    amounts: list[int],
    first: int | None,
    runtime: Runtime,
) -> None:
    device = prepare(runtime.device, runtime.threads, seed)
    model, card, file, store, extras = open_trained(
        trained, own, sources, device, runtime.precision
    )
    dialogs = Dialogs.load(sources.corpus / "val_dialogs").first(first)
    size = SLOW_DIALOGS if model.is_slow else DIALOGS_AT_ONCE
    test = DialogBatches(np.arange(len(dialogs.pictures)), size, dialogs, store, extras)
    refuse_peeking(file, model, test)  # a leak may open only in training
    evaluate_dialog(model, test, sources.tokenizer(), noise, kinds, amounts, out, resume)
    save_json(out / "hardware.json", card.hardware)
