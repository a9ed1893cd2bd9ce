"""No model mixes tensors of the host and of the device, in its objective or in evaluation.

The backward pass needs CUDA's driver, so test_fast_path.py takes that on the meta device.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from fake_cuda import CUDA, fake_cuda
from torch import nn
from torch.nn.functional import embedding, linear

from vda.asking.requests import Asked, Request, Shown
from vda.data.batches import DenseBatches
from vda.data.prepared import Extras, PictureFiles, live_extras
from vda.datasets.pictures import open_picture
from vda.evaluation.answering import answer, inner
from vda.evaluation.ranking import MAIN, free_answers, rank
from vda.models import dialog, text, vqa
from vda.models.dialog.dense import DenseTuning
from vda.models.vlm.memory import AccumulatedLoss
from vda.nn import Answers, Text, TextEncoder, VqaModel
from vda.nn.batches import PairBatch

from helpers import build
from random_bert import TINY, save_random_bert
from random_vlm import save_random_vlm

MIXED = "two (different )?devices"


def check_objective(model, batch, *, may_wait=False):
    with fake_cuda() as device:
        objective = model.to(CUDA).train().objective(batch.to(CUDA), 0.9)
        assert objective.total().is_cuda
        assert not objective.critic_loss or objective.critic_loss().is_cuda
    assert may_wait or not device.reads


def check_vqa(model, batches):
    batches = batches.over(batches.rows[:4], 4)
    if any(weights.requires_grad for weights in model.parameters()):
        check_objective(model, next(iter(batches)))
    with fake_cuda():
        assert len(answer(model.to(CUDA).eval(), batches).answers) == 4
        inner(model, batches)


def check_dialog(model, batches):
    batches = batches.over(np.arange(2), 2)
    if any(weights.requires_grad for weights in model.parameters()):
        check_objective(model, batches.batch(batches.rows, np.random.default_rng(0)))
    with fake_cuda():
        assert len(rank(model.to(CUDA).eval(), batches)[MAIN].ranks) == 2
        assert not model.generative or free_answers(model, batches)


def short_dialogs(world, extras):
    """Three rounds with four candidates, since each fake operation is slow."""
    whole = world.dialogs
    parts = {name: getattr(whole, name)[:, :3] for name in ("question", "turns", "needs")}
    parts |= {"options": whole.options[:, :3, :4], "target": whole.target[:, :3] % 4}
    return replace(world.dialog_batches, dialogs=replace(whole, **parts), extras=extras)


@pytest.mark.parametrize(
    "mix",
    [
        lambda weights, tokens: linear(torch.ones(1, 3), weights),
        lambda weights, tokens: embedding(tokens.host.tokens, weights),
        lambda weights, tokens: weights.gather(0, tokens.host.tokens[:, :1]),
    ],
    ids=["linear", "embedding", "gather"],
)
def test_a_planted_mix_is_caught_in_training_and_in_evaluation(world, mix):
    class Planted(VqaModel):
        def __init__(self):
            super().__init__()
            self.weights = nn.Parameter(torch.ones(1000, 3))

        def forward(self, batch):
            return Answers(batch.targets + mix(self.weights, batch.question).sum())

    batch, meta = next(iter(world.question_batches)), torch.device("meta")
    Planted().to(meta).objective(batch.to(meta), 0)  # which accepts it
    with pytest.raises(RuntimeError, match=MIXED):
        check_objective(Planted(), batch)
    with fake_cuda(), pytest.raises(RuntimeError, match=MIXED):
        answer(Planted().to(CUDA), world.question_batches)


@pytest.mark.parametrize("name", [*vqa.MODELS, *vqa.CONTROLS])
def test_a_vqa_model(world, name, tmp_path):
    check_vqa(build(vqa.find(name, tmp_path), world), world.question_batches)


@pytest.mark.parametrize("name", [*dialog.MODELS, "control-gate", "vda-gen"])
def test_a_dialog_model(world, name, tmp_path):
    model = build(dialog.find(name, tmp_path), world)
    check_dialog(model, short_dialogs(world, Extras(told=model.reads_turn_labels)))


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_pretrained_text_encoder(world, tmp_path, fine_tune):
    encoder = save_random_bert(tmp_path, [*world.tokenizer.get_vocab()], TINY)
    model = build(dialog.MODELS["vda"], world, text_encoder=encoder, fine_tune=fine_tune)
    check_dialog(model, short_dialogs(world, live_extras(model)))
    with fake_cuda():
        assert len(model.prepare_sentences(["is it red", "yes"])) == 2


@pytest.mark.parametrize(
    ("family", "name"),
    [
        (vqa, "vlm"),
        (vqa, "vlm-tuned"),
        (dialog, "vlm"),
        (dialog, "vlm-tuned"),
        (dialog, "vlm-gated"),
    ],
)
def test_a_pretrained_row(world, scenes, tmp_path, family, name, monkeypatch):
    """Its images are encoded on the CPU, since transformers picks their tokens by value."""
    base = save_random_vlm(tmp_path / "base", "idefics3")
    settings = {"vlm": base, "tiles": False, "lora_rank": 2, "max_tokens": 2}
    model, added = build(family.find(name, tmp_path), world, **settings), AccumulatedLoss.add
    extras = Extras(strings=True, pictures=PictureFiles(scenes, None))
    if family is vqa:
        rows = world.split.train[:4]
        batches, keys = replace(world.question_batches, rows=rows, extras=extras), world.questions
    else:
        rows, batches, keys = range(2), short_dialogs(world, extras), world.dialogs
    for key in (keys.pictures[row] for row in rows):
        request = Request((Shown.of(partial(open_picture, scenes / key)),), Asked("Why?"))
        assert [*model.responder.reply([request])]
    monkeypatch.setattr(
        AccumulatedLoss, "add", lambda *both: added(both[0], both[1].detach(), both[2])
    )
    (check_vqa if family is vqa else check_dialog)(model, batches)


@pytest.mark.parametrize(("source", "attention"), [("birnn", "hard"), ("reversed", "none")])
def test_a_writer(world, source, attention):
    said = Text(torch.tensor([[4, 5, 6], [7, 0, 0]]))
    design = {"source": source, "attention": attention, "late": True, "source_size": 9}
    check_objective(model := build(text.BLUEPRINT, world, **design), PairBatch(said, said))
    with fake_cuda(), torch.no_grad():
        source = model.eval().source(said.to(CUDA))
        assert model.language.write(source, beam=2, max_tokens=2, length_penalty=1).tokens.is_cuda


def test_an_encoder_takes_a_slice_of_a_text_on_the_device():
    encoder, said = TextEncoder(nn.Embedding(9, 4), 5), Text(torch.tensor([[[4, 5], [7, 0]]]))
    with fake_cuda():
        assert encoder.to(CUDA)(said.to(CUDA)[:, 0]).shape == (1, 5)


def test_dense_fine_tuning(world):
    batch = next(iter(DenseBatches(np.arange(3), 3, world.dialog_batches)))
    check_objective(DenseTuning(build(dialog.MODELS["lf"], world)), batch)
