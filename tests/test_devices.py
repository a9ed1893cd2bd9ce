"""Extraction, training, evaluation and resume, on the CPU and on a GPU if there is one.

`pytest tests/test_devices.py -k cuda` needs neither Snakemake, DVC, MLflow nor the real samples.
"""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from vda.datasets.pictures import list_pictures, open_picture
from vda.evaluation.answering import answer
from vda.evaluation.ranking import MAIN, candidate_scores, rank
from vda.extractors.extraction import extract_shard
from vda.extractors.extractor import Selection
from vda.extractors.faster_rcnn import FasterRcnnExtractor
from vda.extractors.small_detector import small_detector
from vda.extractors.store import RegionStore
from vda.models import dialog, vqa
from vda.nn import Text, TextEncoder
from vda.ops.devices import prepare
from vda.training.checkpoint import Checkpoint
from vda.training.loop import train
from vda.training.optimizer_step import OptimizerStep
from vda.training.schedule import Schedule

from helpers import build

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
MODELS = [
    *(pytest.param(vqa, name, id=f"vqa-{name}") for name in ("vda", "advreg")),
    *(pytest.param(dialog, name, id=f"dialog-{name}") for name in ("vda", "rva", "mca-i-h")),
]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return prepare(request.param, threads=1)


class KilledError(Exception):
    pass


def detector(device):
    torch.manual_seed(0)
    return FasterRcnnExtractor(small_detector(classes=5), Selection(2, 4, 0.5), device)


def test_extraction_stores_what_the_network_sees(device, scenes, tmp_path):
    keys, extractor = list_pictures(scenes, ["images"])[:10], detector(device)
    extract_shard(extractor, scenes, keys, tmp_path / "a.h5", most=4, device=device)
    store = RegionStore([tmp_path / "a.h5"])
    regions = store.read(store.rows(keys[-1:]))
    [alone] = extractor([open_picture(scenes / keys[-1])])
    assert_close(regions.features[regions.mask].float(), alone.features.cpu(), atol=0.02, rtol=0.02)
    assert extractor.fingerprint == detector(torch.device("cpu")).fingerprint


def test_extraction_resumes_to_the_same_bytes(device, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("vda.extractors.store.BLOCK", 16)
    keys, seen = list_pictures(scenes, ["images"]), []
    extract_shard(detector(device), scenes, keys, tmp_path / "whole.h5", most=4, device=device)

    def count(_, inputs):
        seen.extend(inputs[0])
        if len(seen) == 40:
            raise KilledError

    extractor = detector(device)
    extractor.model.backbone.register_forward_pre_hook(count)
    with pytest.raises(KilledError):
        extract_shard(extractor, scenes, keys, tmp_path / "a.h5", most=4, device=device)
    extract_shard(extractor, scenes, keys, tmp_path / "a.h5", most=4, device=device)
    assert len(seen) == 40 + len(keys) - 32
    assert (tmp_path / "a.h5").read_bytes() == (tmp_path / "whole.h5").read_bytes()


def batches_for(family, world):
    if family is vqa:
        return world.question_batches.over(world.split.train[:128], 32)
    return replace(world.dialog_batches, size=3, negatives=9)


@pytest.mark.parametrize(("family", "name"), MODELS)
def test_training_raises_the_score(device, world, family, name):
    model = build(family.MODELS[name], world, keep_zeros=True, club_weight=0.001).to(device)
    batches = batches_for(family, world)

    def score():
        if family is vqa:
            return answer(model, batches).scores["overall"]
        return rank(model, batches)[MAIN].retrieval()["mrr"]

    before = score()
    train(model, batches, score, Schedule(6, 0.02), seed=0, log=lambda *_: None)
    assert score() > before + 5


@needs_gpu
@pytest.mark.parametrize("name", dialog.MODELS)
def test_evaluation_on_cuda_agrees_with_the_cpu(world, name):
    model, batches = build(dialog.MODELS[name], world), world.dialog_batches
    on_cpu = candidate_scores(model, batches)[MAIN]
    on_gpu = candidate_scores(deepcopy(model).cuda(), batches)[MAIN]
    assert np.isclose(on_gpu, on_cpu, atol=0.02).mean() > 0.98  # a hard choice may fall otherwise


def test_equal_sentences_get_equal_vectors_wherever_they_stand(device):
    """Otherwise rounding would decide a tie between two candidates."""
    encoder = TextEncoder(nn.Embedding(100, 300), 512, layers=2).to(device)
    tokens = torch.randint(1, 100, (501, 9)) * (torch.arange(9) <= torch.randint(9, (501, 1)))
    with torch.no_grad():
        vectors = encoder(Text(torch.cat([tokens, tokens.flip(0)])).to(device))
    assert torch.equal(vectors[:501], vectors[501:].flip(0))


@pytest.mark.parametrize("killed_at", [5, 7])  # an epoch's first step, and one within it
@pytest.mark.parametrize(("family", "name"), MODELS)
def test_training_resumes_to_the_same_weights(
    device, world, tmp_path, monkeypatch, family, name, killed_at
):
    batches, step = batches_for(family, world), OptimizerStep.__call__

    def run(checkpoint=None, dies=False):
        model, points, steps = build(family.MODELS[name], world).to(device), [], []

        def counted(*arguments):
            steps.append(arguments)
            if dies and len(steps) == killed_at:
                raise KilledError
            return step(*arguments)

        def score():
            return -abs(points[-1][0] - 8.0)  # the second of three epochs is the best

        monkeypatch.setattr(OptimizerStep, "__call__", counted)
        options = {"log": lambda *point: points.append(point), "checkpoint": checkpoint}
        epoch = train(model, batches, score, Schedule(3, 0.01), seed=0, **options)
        return (epoch, points), model.state_dict(), len(steps)

    history, weights, steps = run()
    with pytest.raises(KilledError):
        run(Checkpoint(tmp_path / "c.pt", seconds=0), dies=True)
    resumed = run(Checkpoint(tmp_path / "c.pt", seconds=1e9))
    assert resumed[0] == history
    assert_close(resumed[1], weights, atol=0, rtol=0)
    assert (steps, resumed[2]) == (12, 12 - killed_at + 1)
