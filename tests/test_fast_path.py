"""The fast path computes what the plain one does, and never has to wait for a device."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from vda.data.batches import DenseBatches
from vda.evaluation.ranking import MAIN, candidate_scores
from vda.extractors.resident import ResidentStore
from vda.models import dialog, text, vqa
from vda.models.dialog.dense import DenseTuning
from vda.nn import Text
from vda.nn.batches import PairBatch
from vda.ops.layers import Dropout, linear_of_parts, run_rnn, tanh
from vda.ops.losses import wide_cross_entropy
from vda.training.loop import feed
from vda.training.optimizer_step import OptimizerStep
from vda.training.precision import place

import reference
from helpers import build

CPU, NOWHERE = torch.device("cpu"), torch.device("meta")


def gradients(model, loss):
    return torch.autograd.grad(loss, list(model.parameters()))


@pytest.mark.parametrize("encode", [reference.packed, reference.bucketed])
def test_late_fusion_has_the_references_scores_and_gradients(world, encode):
    model = build(dialog.MODELS["lf"], world, layers=2, dropout=0.0, width=32)
    batches = world.dialog_batches
    plain = reference.dialog_batch(batches, batches.rows, CPU)
    ours = torch.from_numpy(candidate_scores(model, batches)[MAIN])
    assert ours.std() > 0.01
    assert_close(ours, reference.late_fusion_scores(model, plain, encode), atol=1e-4, rtol=0)
    batch = batches.batch(batches.rows, np.random.default_rng(0))
    losses = model.objective(batch, 0).total(), reference.late_fusion_loss(model, plain, encode)
    assert_close(*(gradients(model, loss) for loss in losses), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("encode", [reference.padded, reference.bucketed])
def test_updn_has_the_references_logits_and_loss(world, encode):
    model, batches = build(vqa.MODELS["updn"], world), world.question_batches
    rows = batches.rows[:40]
    batch, plain = batches.batch(rows, None), reference.question_batch(batches, rows, CPU)
    assert_close(
        model(batch).logits, reference.updn_logits(model, plain, encode), atol=1e-4, rtol=0
    )
    assert_close(model.objective(batch, 0).total(), reference.updn_loss(model, plain, encode))


def a_step(model, batch):
    """On the meta device no value exists, so whatever would wait for a GPU fails."""
    optimizer_step = OptimizerStep(model.to(NOWHERE).train(), 0.01, None)
    for group in (*optimizer_step.main.param_groups, *optimizer_step.critic.param_groups):
        group["fused"] = False  # which only real devices have
    names, values = optimizer_step(batch.to(NOWHERE), progress=0.9, rate=1, factor=1)
    assert values.shape == (len(names),)
    assert any(weights.grad is not None for weights in model.parameters())


@pytest.mark.parametrize("name", [*dialog.MODELS, "vda-gen"])
def test_a_dialog_step_reads_nothing_back_from_the_device(world, name, tmp_path):
    batch = world.dialog_batches.batch(np.arange(3), np.random.default_rng(0))
    a_step(build(dialog.find(name, tmp_path), world), batch)


@pytest.mark.parametrize("name", sorted(vqa.MODELS.keys() - {"prior"}))
def test_a_vqa_step_reads_nothing_back_from_the_device(world, name):
    a_step(build(vqa.MODELS[name], world), next(iter(world.question_batches)))


@pytest.mark.parametrize(("source", "attention"), [("birnn", "hard"), ("reversed", "none")])
def test_a_writers_step_reads_nothing_back_from_the_device(world, source, attention):
    said = Text(torch.tensor([[4, 5, 6], [7, 0, 0]]))
    design = {"source": source, "attention": attention, "late": True, "source_size": 9}
    a_step(build(text.BLUEPRINT, world, **design), PairBatch(said, said))


def test_a_dense_step_reads_nothing_back_from_the_device(world):
    batch = next(iter(DenseBatches(np.arange(3), 3, world.dialog_batches)))
    a_step(DenseTuning(build(dialog.MODELS["lf"], world)), batch)


@pytest.mark.parametrize(
    ("family", "name"),
    [(family, name) for family in (vqa, dialog) for name in family.MODELS if name != "prior"],
)
def test_bfloat16_gives_nearly_the_losses_of_float32(world, family, name):
    batch = next(iter(world.question_batches if family is vqa else world.dialog_batches))
    losses = []
    for precision in ("float32", "bfloat16"):
        model = place(build(family.MODELS[name], world, dropout=0.0), CPU, precision)
        losses.append(OptimizerStep(model, 0.01, None)(batch, 0.1, 1, 1).values)
        assert all(weights.dtype == torch.float32 for weights in model.parameters())
    assert not torch.equal(*losses)
    assert_close(*losses, rtol=0.1, atol=0.1)


def test_an_lstm_stays_in_float32_on_a_cpu_without_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    lstm = nn.LSTM(4, 5, batch_first=True)
    x, h = torch.randn(2, 3, 4), torch.randn(1, 2, 5).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        found = run_rnn(lstm, x, h, h)
    assert_close(found, lstm(x, (h.float(), h.float())), atol=0, rtol=0)


def test_a_resident_store_reads_as_the_one_on_disk(world, monkeypatch):
    monkeypatch.setattr("vda.extractors.resident.AT_ONCE", 7)
    rows = np.array([51, 0, 7, 7, 20])
    found = ResidentStore(world.store, CPU).read(rows), world.store.read(rows)
    assert_close(*map(vars, found), atol=0, rtol=0)


def test_batches_by_picture_hold_every_question_once_and_keep_pictures_together(world):
    batches = replace(world.question_batches, by_picture=True)
    first, second = (np.concatenate(batches.epoch(np.random.default_rng(n))) for n in (0, 1))
    assert sorted(first) == sorted(batches.rows)
    assert first.tolist() != second.tolist()
    pictures = batches.pictures.ids[first]
    assert np.count_nonzero(np.diff(pictures)) == len(set(pictures)) - 1


def test_reading_ahead_draws_by_the_step_alone(world):
    batches = replace(world.dialog_batches, negatives=5)
    order = [np.arange(3)] * 3
    whole = [batch.options for batch, _ in feed(batches, order, CPU, seed=0, step=0)]
    [(resumed, _)] = feed(batches, order[2:], CPU, seed=0, step=2)
    assert torch.equal(resumed.options, whole[2])
    assert not torch.equal(whole[1], whole[2])


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_dropout_drops_its_share_at_every_place_and_keeps_the_mean(p):
    torch.manual_seed(0)
    dropped = Dropout(p)(torch.ones(100_001, 4))
    assert_close((dropped == 0).float().mean(dim=0), torch.full((4,), p), atol=0.005, rtol=0)
    assert_close(dropped.unique(), torch.tensor([0, 1 / (1 - p)]), atol=1e-4, rtol=0)
    assert Dropout(p).eval()(dropped) is dropped


def test_the_quicker_layers_equal_torchs():
    torch.manual_seed(0)
    logits, targets = torch.randn(7, 11, requires_grad=True), torch.randint(11, (7,))
    for ours, theirs in (
        (wide_cross_entropy(logits, targets), nn.functional.cross_entropy(logits, targets)),
        (tanh(3 * logits).square().sum(), (3 * logits).tanh().square().sum()),
    ):
        assert_close(ours, theirs)
        assert_close(*(torch.autograd.grad(2 * x, logits) for x in (ours, theirs)))
    layer, first, second = nn.Linear(5, 3), torch.randn(4, 1, 2), torch.randn(1, 6, 3)
    joined = torch.cat([first.expand(4, 6, 2), second.expand(4, 6, 3)], dim=-1)
    assert_close(linear_of_parts(layer, first, second), layer(joined))
