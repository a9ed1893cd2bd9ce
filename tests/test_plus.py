"""What makes vda-plus differ, and the ablations of vda."""

from dataclasses import replace

import pytest
import torch
from torch import distributions
from torch.testing import assert_close

from vda.errors import InputError
from vda.evaluation.ranking import MAIN, candidate_scores
from vda.models import dialog, vqa
from vda.models.dialog.counter import RegionCounter
from vda.models.dialog.overlap import SharedEmbedding
from vda.models.dialog.switch import RARE, bernoulli_kl, relaxed_gates
from vda.nn import Regions, Text
from vda.ops.losses import soft_cross_entropy, unlikelihood
from vda.settings.loading import load_settings

from helpers import CHECKOUT, build


def test_the_kl_of_the_gates_equals_torch_distributions():
    torch.manual_seed(0)
    p, visible = torch.rand(2, 3, 3), torch.ones(3, 3).tril().bool()
    each = distributions.kl_divergence(*map(distributions.Bernoulli, (p, torch.tensor(RARE))))
    assert_close(bernoulli_kl(p, visible), (each * visible).sum(dim=-1))


def test_a_relaxed_gate_opens_with_its_probability_and_never_on_a_later_turn():
    torch.manual_seed(0)
    p = torch.tensor([0.02, 0.5, 0.9, 0.9]).expand(50_000, 4)
    opened = relaxed_gates(p, torch.tensor([True, True, True, False])) > 0.5
    assert_close(opened.float().mean(dim=0), torch.tensor([0.02, 0.5, 0.9, 0]), atol=0.01, rtol=0)


def test_the_switch_can_close_every_gate_even_in_round_one(world):
    model, batch = build(dialog.MODELS["vda-plus"], world), next(iter(world.dialog_batches))
    assert model(batch).attention[:, 0, 0].min() > 0.5
    model.attention.switch[-1].bias.data.fill_(-30)
    assert model(batch).attention.max() < 1e-6


def test_the_gates_close_under_their_kl_only_after_the_soft_start(world):
    model, batch = build(dialog.MODELS["vda-plus"], world), next(iter(world.dialog_batches))
    switch = model.attention.switch[-1].bias
    model.objective(batch, 0.1).total().backward()
    assert switch.grad is None
    kl = model.objective(batch, 0.9).terms["kl"]
    assert kl.weight == 0.01
    assert torch.autograd.grad(kl.value, switch)[0] > 0


def test_an_ensemble_ranks_by_its_members_mean_and_trains_each_as_if_alone(world, tmp_path):
    model, batches = (
        build(dialog.find("vda-plus", tmp_path), world, members=2),
        world.dialog_batches,
    )
    first, second = (candidate_scores(member, batches)[MAIN] for member in model.members)
    assert abs(first - second).max() > 0.1
    assert_close(candidate_scores(model, batches)[MAIN], (first + second) / 2, atol=1e-4, rtol=0)

    batch, member = next(iter(batches)), model.members[1]
    together, alone = (
        torch.autograd.grad(whole.objective(batch, 0).total(), member.w2.weight)[0]
        for whole in (model, member)
    )
    assert_close(2 * together, alone)
    assert build(dialog.find("vda-plus-gen", tmp_path), world, members=2).writer
    with pytest.raises(InputError, match="asks for 0 members"):
        build(dialog.find("vda-plus", tmp_path), world, members=0)


def test_an_open_gate_looks_where_its_turn_looked(world):
    model, batch = build(dialog.MODELS["vda-plus"], world), next(iter(world.dialog_batches))
    context, shut = model.encode(batch), torch.zeros(*batch.target.shape, batch.target.shape[1])
    on_the_first_turn = shut.clone()
    on_the_first_turn[:, 2, 1] = 1
    own, followed = (model.through(w, context, batch).regions for w in (shut, on_the_first_turn))
    assert_close(followed[:, 2], own[:, 0])
    assert not torch.allclose(own[:, 2], own[:, 0], atol=1e-4)


def test_a_tally_tells_one_region_from_two_of_the_same():
    torch.manual_seed(0)
    tally, query, twins = (
        RegionCounter(8),
        torch.randn(1, 1, 8),
        torch.randn(1, 1, 8).repeat(1, 2, 1),
    )
    one, two = (tally(query, twins, torch.tensor([[True, both]])) for both in (False, True))
    assert_close(one, tally(query, twins[:, :1], torch.tensor([[True]])))
    assert not torch.allclose(one, two, atol=1e-3)


def test_plain_vectors_measure_shared_words():
    torch.manual_seed(0)
    vectors = SharedEmbedding(20, 4096, 0)(
        Text(torch.tensor([[2, 3, 4, 5], [5, 4, 8, 9], [7, 0, 0, 0]]))
    )
    assert_close(vectors @ vectors[0], torch.tensor([1, 0.5, 0]), atol=0.08, rtol=0)


def test_the_vqa_penalty_is_on_the_true_answer_about_another_picture(world):
    model, batch = build(vqa.MODELS["vda-ssl"], world), next(iter(world.question_batches))
    others = Regions(*(part.roll(-1, 0) for part in vars(batch.regions).values()))
    guess = model(replace(batch, regions=others)).logits
    terms = model.objective(batch, 0).terms
    assert_close(terms["other_picture"].value, unlikelihood(guess, batch.targets))
    assert terms["other_picture"].weight == 1
    assert "answer_entropy" not in terms


def test_under_that_penalty_the_best_answer_is_the_one_that_the_picture_makes_likelier():
    """For an image in which yes has the chance t, the closed form is p = (t + 1 − prior) / 2."""
    t = torch.tensor([0.99, 0.9, 0.6])
    truth, logits = torch.stack([t, 1 - t], dim=-1), torch.zeros(3, 2, requires_grad=True)
    prior, optimizer = truth.mean(dim=0).expand(3, 2), torch.optim.SGD([logits], lr=1)
    for _ in range(200):
        optimizer.zero_grad()
        (soft_cross_entropy(logits, truth) + unlikelihood(logits, prior)).backward()
        optimizer.step()
    assert_close(logits.softmax(dim=-1)[:, 0], (t + 1 - t.mean()) / 2, atol=1e-3, rtol=0)
    assert logits.argmax(dim=-1).tolist() == [0, 0, 1]


@pytest.mark.parametrize("name", ["vda-no-dis", "vda-no-kl", "vda-one-draw", "vda-no-history"])
def test_each_ablation_takes_its_own_part_away(world, name, tmp_path):
    offered = load_settings(CHECKOUT / "params.yaml").offered_to(name, "dialog")
    model, batch = (
        build(dialog.find(name, tmp_path), world, **offered),
        next(iter(world.dialog_batches)),
    )
    terms, reading = model.objective(batch, 1).terms, model(batch)
    other = model(replace(batch, history=Text(batch.history.tokens.flip(0))))
    missing = {
        "vda-no-dis": "club" not in terms,
        "vda-no-kl": terms["kl"].weight == 0,
        "vda-one-draw": model.bernoulli.gates(reading.attention, batch.seed).shape[-1] == 1,
        "vda-no-history": torch.equal(reading.output, other.output),
    }
    assert [ablation for ablation, holds in missing.items() if holds] == [name]
