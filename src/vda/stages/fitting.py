"""What pretraining and transfer share: build a model, train it, and keep it."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from tokenizers import Tokenizer

from vda.corpus.batches import Batches
from vda.files import save_json
from vda.models.base import Model, arguments_for
from vda.regions.store import RegionSource
from vda.settings import Training
from vda.stages.plan import CORPUS
from vda.stages.runner import Work
from vda.stages.tracking import Tracker
from vda.training.devices import prepare
from vda.training.loop import Schedule, train
from vda.training.model_folder import Card, save_model

M = TypeVar("M", bound=Model)


def fit(
    work: Work,
    kind: type[M],
    settings: Training,
    store: RegionSource,
    batches: Batches[Any],
    held_out_score: Callable[[M], float | None],
    *,
    answers: list[str] | None = None,
    initialize: Callable[[M], None] | None = None,
) -> None:
    run, tokenizer = work.run, Tokenizer.from_file(str(CORPUS / "tokenizer.json"))
    device = prepare(**work.settings.runtime.model_dump(), seed=run.seed)
    offered = work.settings.model.model_dump() | settings.model_dump()
    sizes = {
        "words": tokenizer.get_vocab_size(),
        "answers": len(answers or ()),
        "region_width": store.width,
    }
    architecture = arguments_for(kind, offered | sizes | {"gamma": run.gamma})
    model = kind(**architecture)
    if initialize:
        initialize(model)

    tracker, curves = Tracker(work.plan), defaultdict(list)

    def log(step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            curves[name].append((step, value))
        tracker.log_curves(run, work.recipe, curves)

    schedule = Schedule(settings.epochs, settings.learning_rate)
    with tracker.training(run, work.recipe):
        epoch = train(
            model.to(device),
            batches,
            lambda: held_out_score(model) or 0.0,
            schedule,
            seed=run.seed,
            log=log,
            label=run.name,
        )
    card = Card(run.model, architecture, store.extractor, answers, epoch)
    save_model(work.out, model, card, tokenizer)
    save_json(work.out / "curves.json", curves)
