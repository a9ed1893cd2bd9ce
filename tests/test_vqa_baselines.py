"""For each VQA baseline, the mechanism that makes it that model."""

from collections import Counter, defaultdict
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from vda.evaluation.answering import answer
from vda.models import vqa
from vda.ops.losses import binary_loss, entropy
from vda.training.loop import train
from vda.training.schedule import Schedule

from helpers import build


@pytest.fixture
def batch(world):
    return next(iter(world.question_batches))


def gradients(loss, model):
    """By the model's parts, flattened."""
    names, weights = zip(*model.named_parameters(), strict=True)
    found = defaultdict(list)
    values = torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
    for name, value in zip(names, values, strict=True):
        found[name.split(".")[0]].append(value.flatten())
    return {part: torch.cat(values) for part, values in found.items()}


def reached(loss, model):
    return {part for part, values in gradients(loss, model).items() if values.any()}


def test_advregs_adversary_descends_while_the_encoder_ascends(world, batch):
    model = build(vqa.MODELS["advreg"], world, lambda_q=0.25)
    term = model.objective(batch, 0).terms["adversary"].value
    plain = binary_loss(model.adversary(model.encoder(batch.question)), batch.targets)
    ours, theirs = gradients(term, model), gradients(plain, model)
    assert_close(term, plain)
    assert_close(ours["adversary"], theirs["adversary"])
    assert_close(ours["encoder"], -0.25 * theirs["encoder"])
    assert reached(term, model) == {"encoder", "adversary"}


def test_advregs_difference_of_entropies_is_raised_through_the_encoder_alone(world, batch):
    model = build(vqa.MODELS["advreg"], world, lambda_h=2.0)
    term = model.objective(batch, 0).terms["entropy_difference"]
    plain = entropy(model.adversary(model.encoder(batch.question))) - entropy(model(batch).logits)
    assert term.weight == -2
    assert_close(term.value, plain)
    assert_close(gradients(term.value, model)["encoder"], gradients(plain, model)["encoder"])
    assert reached(term.value, model) == {"encoder"}


def test_rubi_masks_logits_and_no_gradient_leaves_its_branch(world, batch):
    model = build(vqa.MODELS["rubi"], world)
    terms = model.objective(batch, 0).terms
    mask = model.branch(model.encoder(batch.question)).sigmoid().detach()
    known = batch.targets.any(dim=-1)
    shares = (batch.targets / batch.targets.sum(-1, keepdim=True))[known]
    masked = torch.nn.functional.cross_entropy((model(batch).logits * mask)[known], shares)
    assert_close(terms["answer"].value, masked)
    assert_close(
        gradients(terms["answer"].value, model)["encoder"], gradients(masked, model)["encoder"]
    )
    assert "branch" in reached(terms["answer"].value, model)
    assert reached(terms["question_only"].value, model) == {"branch", "branch_classifier"}


@pytest.mark.parametrize("limited", [False, True])
def test_lmh_is_a_product_of_experts_with_an_entropy_penalty(world, batch, limited):
    model = build(vqa.MODELS["lmh"], world, gate_limit=None)
    g = model.gate(model.joint(model.encoder(batch.question), batch))
    if limited:
        model.gate_limit = (g.min() + g.max()).item() / 2
        g = torch.where(g < model.gate_limit, g, model.gate_limit)
    terms = model.objective(batch, 0).terms
    b, s = model.prior.bias[batch.question_type], torch.tensor(-1.0).sigmoid()
    p, yes, no = model(batch).logits.sigmoid(), (b + s) ** g, (1 - b + s) ** g
    product = p * yes / (p * yes + (1 - p) * no)
    loss = torch.nn.functional.binary_cross_entropy(product, batch.targets, reduction="sum") / 32
    penalty = torch.distributions.Bernoulli(yes / (yes + no)).entropy().mean()
    assert_close(terms["answer"].value, loss)
    assert_close(terms["bias_entropy"].value, penalty)
    assert_close(*(gradients(x, model)["gate"] for x in (terms["bias_entropy"].value, penalty)))


def test_lmh_learns_among_many_rare_answers(world):
    rare = replace(world.split, answers=[*world.split.answers, *(f"x{n}" for n in range(500))])
    batches = replace(world.question_batches, split=rare)
    world = SimpleNamespace(**vars(world) | {"split": rare, "question_batches": batches})
    model = build(vqa.MODELS["lmh"], world, keep_zeros=True, width=32)
    train(model, batches, lambda: 0.0, Schedule(50, 0.01), seed=0, log=lambda *_: None)
    assert answer(model, batches).scores["overall"] > 40  # updn gets 57, and a free gate 16


@pytest.mark.parametrize("name", ["advreg", "rubi", "lmh"])
def test_a_debiased_model_predicts_as_plain_updn_does(world, batch, name):
    model, updn = build(vqa.MODELS[name], world), build(vqa.MODELS["updn"], world)
    assert not updn.load_state_dict(model.state_dict(), strict=False).missing_keys
    assert torch.equal(model(batch).logits, updn(batch).logits)


def test_the_prior_gives_each_type_its_best_training_answer(world):
    questions, split = world.questions, world.split
    model = vqa.MODELS["prior"](answers=len(split.answers), question_types=13)
    train(model, world.question_batches, lambda: 0.0, Schedule(1, 1), seed=0, log=lambda *_: None)
    earned = defaultdict(Counter)
    for row in split.train:
        for text, people in Counter(questions.human_answers(row)).items():
            earned[questions.question_types[row]][text] += min(1, 0.3 * people)
    [test] = world.question_batches.over(split.test, 1000)
    for row, chosen in zip(split.test, model(test).logits.argmax(dim=-1), strict=True):
        scores = earned[questions.question_types[row]]
        assert scores[split.answers[chosen]] == pytest.approx(max(scores.values()))
    sizes = np.bincount(world.question_batches.question_type[split.train], minlength=13)
    overall = torch.tensor(sizes / sizes.sum()).float() @ model.bias
    assert_close(model.bias[12], overall)  # a type that training lacks


@pytest.mark.parametrize("name", vqa.MODELS)
def test_the_floors_alone_are_blind(world, batch, name):
    model, other = build(vqa.MODELS[name], world), replace(batch, picture=batch.picture.flip(0))
    is_blind = torch.equal(model(other).logits, model(batch).logits)
    assert is_blind == (name in ("prior", "question-only"))
