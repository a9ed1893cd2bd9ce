"""What every training stage shares: train a model, track it, and keep it."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tokenizers import Tokenizer

from vda.corpus.batches import Batches
from vda.files import save_json
from vda.nn.model import Model
from vda.stages.plan import DETECTORS, RECEIPT
from vda.stages.runner import Work
from vda.stages.tracking import Tracker
from vda.training import team
from vda.training.checkpoint import Checkpoint
from vda.training.devices import device_of, hardware
from vda.training.loop import train
from vda.training.model_folder import EXTRACTOR, Card, save_model
from vda.training.schedule import Schedule


def fit(
    work: Work,
    model: Model[Any],
    card: Card,
    tokenizer: Tokenizer,
    batches: Batches[Any],
    held_out_score: Callable[[], float | None],
    schedule: Schedule,
    *,
    through: Model[Any] | None = None,
) -> None:
    """`through` is a wrapper around `model` with another objective."""
    run, tracker, curves = work.run, Tracker(work.plan), defaultdict(list)
    training = partial(
        train,
        through or model,
        batches,
        lambda: held_out_score() or 0.0,
        schedule,
        seed=run.seed,
        label=run.name,
        checkpoint=Checkpoint(work.resume / "checkpoint.pt", work.settings.resume.seconds),
    )
    if team.rank():  # the first process tracks and keeps the model
        training(log=lambda step, values: None)
        return

    def log(step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            curves[name].append((step, value))
        tracker.log_curves(run, work.recipe, curves)

    with tracker.training(run, work.recipe):
        epoch = training(log=log)
    regions = work.settings.regions
    card = replace(
        card,
        epoch=epoch,
        task=run.task,
        regions=regions.model_dump(exclude={"python", "stores"}),
        precision=str(model.precision).removeprefix("torch."),
        hardware=hardware(device_of(model)),
    )
    save_model(work.out, model, card, tokenizer)
    if (regions.extractor, regions.weights) == ("torchvision", "scenes"):  # no hub has it
        shutil.copytree(DETECTORS / "scenes", work.out / EXTRACTOR, ignore=lambda *_: [RECEIPT])
    save_json(work.out / "curves.json", curves)
