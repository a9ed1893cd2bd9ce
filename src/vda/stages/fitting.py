"""What every training stage shares: train a model, track it, and keep it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tokenizers import Tokenizer

from vda.corpus.batches import Batches
from vda.files import save_json
from vda.nn.model import Model
from vda.stages.runner import Work
from vda.stages.tracking import Tracker
from vda.training.loop import Schedule, train
from vda.training.model_folder import Card, save_model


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

    def log(step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            curves[name].append((step, value))
        tracker.log_curves(run, work.recipe, curves)

    with tracker.training(run, work.recipe):
        epoch = train(
            through or model,
            batches,
            lambda: held_out_score() or 0.0,
            schedule,
            seed=run.seed,
            log=log,
            label=run.name,
        )
    save_model(work.out, model, replace(card, epoch=epoch), tokenizer)
    save_json(work.out / "curves.json", curves)
