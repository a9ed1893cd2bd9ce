"""A new VQA or dialog model, as the settings describe it."""

from typing import Any, TypeVar

import torch
from safetensors.torch import load_file
from torch import nn

from vda.models.blueprint import Blueprint
from vda.nn.model import Model
from vda.regions.store import RegionSource
from vda.stages.inputs import open_tokenizer
from vda.stages.plan import CORPUS
from vda.stages.runner import Work
from vda.training.devices import prepare
from vda.training.model_folder import Card
from vda.training.precision import place
from vda.training.schedule import Schedule
from vda.training.sentences import encoder_fingerprint

M = TypeVar("M", bound=Model)


def new_model(
    work: Work, blueprint: Blueprint[M], store: RegionSource, **sizes: int
) -> tuple[M, Card, Schedule]:
    run, words = work.run, open_tokenizer().get_vocab_size()
    device = prepare(**work.settings.runtime.machine, seed=run.seed)
    offered: dict[str, Any] = work.settings.offered_to(run.model, run.task) | sizes
    offered |= {"words": words, "region_width": store.width, "gamma": run.gamma}
    model = blueprint.build(offered)
    if work.settings.data.files.word_vectors:
        _use_word_vectors(model, words, **load_file(CORPUS / "word_vectors.safetensors"))
    design = blueprint.architecture(offered)
    card = Card(run.model, design, store.extractor, text_encoder=encoder_fingerprint(design))
    schedule = Schedule.of(offered)
    return place(model, device, work.settings.runtime.precision), card, schedule


@torch.no_grad()
def _use_word_vectors(
    model: nn.Module, words: int, rows: torch.Tensor, vectors: torch.Tensor
) -> None:
    """Words that the file lacks stay random, at the scale of the others."""
    for table in model.modules():
        if isinstance(table, nn.Embedding) and table.weight.shape == (words, vectors.shape[1]):
            table.weight *= vectors.square().mean().sqrt()
            table.weight[rows] = vectors
