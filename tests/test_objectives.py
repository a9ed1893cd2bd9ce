"""Which weights each loss term reaches, how the terms are weighted, and what transfer copies."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from vda.models import dialog, vqa
from vda.nn import Text, gaussian_kl
from vda.training.fit import carry_over

from helpers import build

QUESTION = {"embedding", "encoder"}
CONTENT, STYLE = "disentangler.content", "disentangler.style"
HEAD = {*QUESTION, CONTENT, STYLE, "project", "gate", "wording", "fuse"}
HISTORY = {"history_encoder", "key", "value", "age"}
DISENTANGLEMENT = {
    "club": {*QUESTION, CONTENT, STYLE},
    "reconstruction": {*QUESTION, CONTENT, "decoder"},
    "critic": {"club"},
}
RANKING = {*HEAD, *HISTORY, "w1", "w2", "candidate_encoder"}
STYLE_RANKING = {*QUESTION, STYLE, "style_head", "candidate_encoder"}


def reached(model, batch):
    """For each term that has a gradient, the parts of the model where it is not zero."""
    objective = model.train().objective(batch, progress=0.5)
    losses = {
        name: term.value for name, term in objective.terms.items() if term.value.requires_grad
    }
    names, weights = zip(*model.named_parameters(), strict=True)
    paths = [name.removeprefix("core.").split(".") for name in names]
    parts = [".".join(path[: 2 if path[0] == "disentangler" else 1]) for path in paths]
    found = {}
    for name, loss in (losses | {"critic": objective.critic_loss()}).items():
        gradients = torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
        found[name] = {p for p, g in zip(parts, gradients, strict=True) if g.abs().max() > 1e-7}
    return found


@pytest.fixture
def questions(world):
    return next(iter(world.question_batches))


@pytest.fixture
def dialogs(world):
    return next(iter(world.dialog_batches))


def test_gradients_of_eq_7(world, questions):
    answer, style = {*HEAD, "classifier"}, {*QUESTION, STYLE, "style_head", "style_classifier"}
    assert reached(build(vqa.MODELS["vda"], world), questions) == DISENTANGLEMENT | {
        "answer": answer,
        "style_answer": style,
        "answer_entropy": answer,
        "style_entropy": style,
    }


def test_gradients_of_eq_10(world, dialogs):
    assert reached(build(dialog.MODELS["vda"], world), dialogs) == DISENTANGLEMENT | {
        "answer": {*RANKING, "posterior_query"},  # the prior's query learns from the KL alone
        "kl": {*QUESTION, *HISTORY, "query", "posterior_query", "candidate_encoder"},
        "style_answer": STYLE_RANKING,
    }


def test_gradients_of_the_soft_version(world, dialogs):
    expected = DISENTANGLEMENT | {"answer": {*RANKING, "query"}, "style_answer": STYLE_RANKING}
    assert reached(build(dialog.MODELS["vda-soft"], world), dialogs) == expected


@pytest.mark.parametrize(("progress", "beta"), [(0, 0.2), (0.25, 1.1), (0.9, 2)])
def test_eq_7_sums_its_terms_with_a_rising_beta(world, questions, progress, beta):
    model = build(vqa.MODELS["vda"], world, beta=2, gamma=0.4, club_weight=0.1)
    objective = model.objective(questions, progress)
    t = {name: term.value for name, term in objective.terms.items()}
    i_dis = 0.1 * t["club"] + t["reconstruction"] + t["style_answer"]
    r_h = t["answer_entropy"] - 0.4 * t["style_entropy"]
    assert_close(objective.total(), t["answer"] + beta * i_dis + r_h)


def test_no_regularization_drops_all_of_r_h_and_differs_from_gamma_zero(world, questions):
    none, zero = (
        build(vqa.MODELS["vda"], world, gamma=g).objective(questions, 1) for g in (None, 0)
    )
    assert_close(zero.total() - none.total(), zero.terms["answer_entropy"].value)


def test_eq_10_sums_its_terms_without_the_loss_under_the_prior(world, dialogs):
    objective = build(dialog.MODELS["vda"], world).objective(dialogs, 0)
    t = {name: term.value for name, term in objective.terms.items()}
    i_dis = t["club"] + t["reconstruction"] + t["style_answer"]
    assert t["answer_under_prior"] > 0
    assert_close(objective.total(), t["answer"] + t["kl"] / 16 + 0.5 * i_dis)


def test_in_round_one_the_answer_has_no_way_in(world, dialogs):
    """There the posterior has only the caption to look at, so it must equal the prior."""
    model = build(dialog.MODELS["vda"], world).train()
    context = model.encode(dialogs)
    candidates = model.candidate_encoder(dialogs.candidates)
    gates = model.posterior(context, candidates, dialogs), model.prior(context, dialogs)
    kl = gaussian_kl(*(model.bernoulli.gaussian(p, context.values) for p in gates))
    assert (kl[:, 0] == 0).all()
    assert (kl[:, 1:] > 0).all()
    assert all((p[:, ~dialogs.visible] == 0).all() for p in gates)


@pytest.mark.parametrize("name", ["vda", "vda-soft"])
def test_transfer_copies_all_but_the_two_classifiers(world, name):
    source, model = build(vqa.MODELS["vda"], world), build(dialog.MODELS[name], world)
    for weights in source.parameters():
        torch.nn.init.normal_(weights)
    carry_over(source, model)
    theirs = model.state_dict()
    same = {k for k, v in source.state_dict().items() if k in theirs and torch.equal(v, theirs[k])}
    left = {key.split(".")[0] for key in source.state_dict().keys() - same}
    assert left == {"classifier", "style_classifier"}


@pytest.mark.parametrize("name", ["vda", "vda-soft"])
def test_the_first_step_of_transfer_reproduces_the_pretrained_features(
    world, questions, dialogs, name
):
    source, model = (
        build(vqa.MODELS["vda"], world),
        build(dialog.MODELS[name], world, keep_zeros=True),
    )
    for weights in source.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    carry_over(source, model)
    alone = replace(
        questions,
        question=Text(dialogs.question.tokens[:, 4]),
        regions=dialogs.regions,
        picture=torch.arange(12),
    )
    source.classifier = torch.nn.Identity()
    features = source(alone).logits
    assert_close(model(dialogs).output[:, 4], features, atol=1e-4, rtol=1e-4)
