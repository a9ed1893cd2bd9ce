"""Building a model from its blueprint, training it, and saving its model folder."""

import math
import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import nn

from vda.data.batches import Batches
from vda.data.holdout import at_most
from vda.extractors.store import RegionSource
from vda.files import save_json
from vda.models.blueprint import Blueprint
from vda.nn.model import Model
from vda.ops.devices import device_of, hardware
from vda.runs import Run
from vda.training import distributed
from vda.training.checkpoint import Checkpoint
from vda.training.diagnosis import gradient_sizes
from vda.training.loop import train
from vda.training.model_folder import EXTRACTOR, Card, save_model
from vda.training.schedule import Schedule

M = TypeVar("M", bound=Model)
Curves = Mapping[str, Sequence[tuple[int, float]]]  # by name, each point with its step


@dataclass(frozen=True)
class Destination:
    """Where a training leaves its results, and what it stores beside the model."""

    run: Run
    folder: Path
    checkpoint: Checkpoint
    watch: Callable[[Curves], None]  # called whenever the curves grow
    data: str  # the data set's name
    regions: dict[str, Any]  # the settings of the extractor
    detector: Path | None  # its weights, if no hub has them


def new_model(
    blueprint: Blueprint[M], name: str, offered: dict[str, Any], store: RegionSource, corpus: Path
) -> tuple[M, Card]:
    """Build a model. Its embeddings start from the word vectors in `corpus`, if there are any."""
    model = blueprint.build(offered := offered | {"region_width": store.width})
    if (vectors := corpus / "word_vectors.safetensors").exists():
        _use_word_vectors(model, offered["words"], **load_file(vectors))
    architecture, fingerprint = blueprint.architecture(offered), model.pretrained_fingerprint()
    architecture |= model.pinned_arguments()
    return model, Card(name, architecture, store.extractor, text_encoder=fingerprint)


def within_budget(
    model: Model[Any],
    train: np.ndarray,
    held_out: np.ndarray,
    pictures: Sequence[str],
    settings: Mapping[str, Any],
) -> tuple[np.ndarray, np.ndarray]:
    """The training and validation rows to use.

    A slow model with nothing to learn gets no training rows, so it prepares no training image.
    """
    held_out = at_most(settings.get("most_held_out"), held_out, pictures)
    if model.is_slow and not any(weights.requires_grad for weights in model.parameters()):
        return held_out, held_out
    return at_most(settings.get("most_examples"), train, pictures), held_out


def carry_over(pretrained: nn.Module, model: nn.Module) -> None:
    """Transfer: copy the `core` of one model into another's, or all of a model of its own kind."""
    part = "" if type(pretrained) is type(model) else "core"
    model.get_submodule(part).load_state_dict(pretrained.get_submodule(part).state_dict())


def fit(
    model: Model[Any],
    card: Card,
    tokenizer: Tokenizer,
    batches: Batches[Any],
    held_out_score: Callable[[], float | None],
    schedule: Schedule,
    to: Destination,
    *,
    through: Model[Any] | None = None,
    measure: Callable[[], dict[str, float]] = dict,
) -> None:
    """Train and save `model`. `through` is a wrapper around it with another objective.

    What `measure` gives is logged after some of the epochs, and for the model that is kept.
    """
    curves, first = defaultdict(list), distributed.rank() == 0  # which reports for all processes

    def log(step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            curves[name].append((step, value))
        if first:
            to.watch(curves)

    def diagnose(progress: float) -> dict[str, float]:
        if through or not model.has_core:
            return measure()
        random = np.random.default_rng(0)
        rows = batches.epoch(random)[0][: math.ceil(batches.size / distributed.size())]
        batch = batches.batch(rows, random).to(device_of(model))
        return measure() | gradient_sizes(model, batch, progress)

    epoch = train(
        through or model,
        batches,
        lambda: held_out_score() or 0.0,
        schedule,
        seed=to.run.seed,
        log=log,
        label=to.run.name,
        checkpoint=to.checkpoint,
        diagnose=diagnose,
    )
    if not first:
        return
    card = replace(
        card,
        epoch=epoch,
        task=to.run.task,
        data=to.data,
        regions={key: value for key, value in to.regions.items() if key != "python"},
        precision=str(model.precision).removeprefix("torch."),
        hardware=hardware(device_of(model)),
    )
    save_model(to.folder, model, card, tokenizer)
    if to.detector and card.extractor != "none":
        records = shutil.ignore_patterns("receipt.json", ".*")
        shutil.copytree(to.detector, to.folder / EXTRACTOR, ignore=records)
    save_json(to.folder / "curves.json", curves)


@torch.no_grad()
def _use_word_vectors(
    model: nn.Module, words: int, rows: torch.Tensor, vectors: torch.Tensor
) -> None:
    """Load word vectors. Words without one stay random, at the scale of the others."""
    for table in model.modules():
        if isinstance(table, nn.Embedding) and table.weight.shape == (words, vectors.shape[1]):
            table.weight *= vectors.square().mean().sqrt()
            table.weight[rows] = vectors
