"""For each dialog baseline and decoder, the mechanism that makes it that model."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from vda.data.batches import DenseBatches
from vda.evaluation.ranking import MAIN, candidate_scores
from vda.models import dialog
from vda.models.bidirectional import BidirectionalEncoder
from vda.models.dialog.dense import DenseTuning
from vda.models.text.language_model import Source
from vda.nn import Text, with_boxes

from helpers import build


@pytest.fixture
def batch(world):
    return next(iter(world.dialog_batches))


def test_the_bidirectional_encoder_equals_torchs_on_unpadded_sentences():
    torch.manual_seed(0)
    ours = BidirectionalEncoder(nn.Embedding(9, 4), 5, layers=2, dropout=0)
    theirs = nn.LSTM(4, 5, 2, bidirectional=True)
    for layers, suffix in (ours.forwards, ""), (ours.backwards, "_reverse"):
        for n, layer in enumerate(layers):
            for name, value in layer.named_parameters():
                getattr(theirs, name.replace("l0", f"l{n}") + suffix).data = value.data
    tokens = torch.tensor([[3, 4, 5, 0], [7, 0, 0, 0], [3, 4, 5, 0], [2, 8, 2, 6]])
    words = ours(Text(tokens))
    for n, row in enumerate(tokens):
        states, (h, _) = theirs(ours.embedding(row[row > 0]))
        assert_close(words.states[n, row > 0], states)
        assert_close(words.sentence[n], h[-2:].flatten())


def rva_that(world, recurses, distance_weight):
    """Its Infer is fixed, and its Pair goes by the distance alone."""
    model = build(dialog.MODELS["rva"], world)
    model.infer.weight.data.zero_()
    model.infer.bias.data = torch.tensor([0.0, 30.0] if recurses else [30.0, 0.0])
    model.pair.weight.data = torch.tensor([[0.0, distance_weight]])
    return model


def rva_inputs(model, batch):
    question, turns = model.question_encoder(batch.question), model.history_encoder(batch.history)
    return question, turns.sentence, with_boxes(batch.regions), batch


@pytest.mark.parametrize("distance_weight", [-1.0, 1.0])
def test_rva_follows_references_back_to_the_caption(world, batch, distance_weight):
    """In one hop when it pairs with the oldest turn, and in up to ten with the latest."""
    model = rva_that(world, True, distance_weight)
    inputs = rva_inputs(model, batch)
    attention, pair = model.recursion(*inputs)
    caption = model.q_ref(model.question_encoder(batch.earlier_questions[:, 0]))
    expected = model.look(inputs[2], caption, batch.regions.mask)
    assert_close(attention, expected[:, None].expand_as(attention))
    assert pair[0].argmax(dim=-1).tolist() == ([*range(10)] if distance_weight < 0 else [0] * 10)
    alone, unpaired = rva_that(world, False, distance_weight).recursion(*inputs)
    assert not torch.allclose(alone, attention, atol=1e-3)
    assert not unpaired.any()


def test_rva_equals_the_recursion_as_it_is_written(world, batch):
    model = build(dialog.MODELS["rva"], world)
    model.pair.weight.data = torch.tensor([[300.0, -0.3]])
    question, turns, regions, _ = inputs = rva_inputs(model, batch)
    c = model.infer(nn.functional.normalize(model.infer_gate(model.q_ref(question)), dim=-1))
    model.infer.bias.data[1] -= (c[..., 1] - c[..., 0]).mean()  # so that about half recurse
    now = model.decide(question, torch.arange(1, 11), turns, regions, batch.regions.mask)
    caption = model.q_ref(model.question_encoder(batch.earlier_questions[:, 0]))
    depths = set()

    def attention(d, t, depth=0):
        depths.add(depth)
        if t == 0:
            return model.look(regions[d], caption[d], batch.regions.mask[d])
        own, recurse, trust, pair = (part[d, t - 1] for part in now)
        assert pair.argmax() < t
        if not recurse:
            return own
        return (1 - trust) * own + trust * attention(d, int(pair.argmax()), depth + 1)

    expected = torch.stack([attention(d, t) for d in range(12) for t in range(1, 11)])
    assert_close(model.recursion(*inputs)[0].flatten(0, 1), expected)
    assert max(depths) >= 3
    assert 0 < now.recurse.mean() < 1


def test_rvas_recursion_reads_the_history_and_not_the_clean_questions(world, batch):
    model = rva_that(world, True, -1.0)
    model.infer.bias.data = torch.tensor([0.0, 0.1])  # so that each turn adds its own attention
    noisy = batch.earlier_questions.tokens.clone()
    noisy[:, 3, 0] = 1
    changed = replace(batch, earlier_questions=Text(noisy))
    before, after = (model.recursion(*rva_inputs(model, b))[0] for b in (batch, changed))
    assert_close(after[:, :3], before[:, :3])
    assert not torch.allclose(after[:, 3], before[:, 3], atol=1e-5)


def test_rvas_training_decisions_are_hard_draws_that_pass_a_gradient(world, batch):
    model = build(dialog.MODELS["rva"], world).train()
    first, second = (model(batch).attention for _ in range(2))
    assert_close(first, first.round())
    assert not torch.equal(first.round(), second.round())
    assert not first[:, ~batch.visible].any()
    model.objective(batch, 0).total().backward()
    assert model.pair.weight.grad.abs().min() > 0
    assert model.meet.weight.grad.any()


def test_mvans_two_views_equal_their_formulas(world, batch):
    model = build(dialog.MODELS["mvan"], world)
    q, h = model.question_encoder(batch.question), model.history_encoder(batch.history)
    a, c = model.context(q, h, batch.visible)
    d, r, i = 2, 4, 1
    query, turns = model.sentence_query(q.sentence[d, r]), h.sentence[d, : r + 1]
    weights = model.w(query * model.sentence_key(turns))[:, 0].softmax(dim=0)
    assert_close(c[d, r], model.context_gate(q.sentence[d, r], weights @ turns))
    u = 0
    for j, weight in enumerate(weights):
        states, embeddings = h.states[d, j, h.mask[d, j]], h.embeddings[d, j, h.mask[d, j]]
        logits = model.word_key(states) @ model.word_query(q.states[d, r, i])
        u += weight * logits.softmax(dim=0) @ embeddings
    assert_close(model.topics(q, h, a)[d, r, i], model.topic_gate(q.embeddings[d, r, i], u))


@pytest.mark.parametrize("view", ["context_gate", "topic_gate"])
def test_each_of_mvans_views_steers_its_attention_to_the_regions(world, batch, view):
    model, seen = build(dialog.MODELS["mvan"], world), []
    model.look.register_forward_hook(lambda *call: seen.append(call[-1]))
    model(batch)
    getattr(model, view).register_forward_hook(lambda *call: 5 * call[-1].flip(-1))
    model(batch)
    assert not torch.allclose(*seen, atol=1e-4)


@pytest.mark.parametrize("at_once", [1, 4])  # a GPU takes several rounds in one pass
def test_mca_runs_two_stacks_in_which_the_question_guides_regions_and_history_words(
    world, batch, monkeypatch, at_once
):
    monkeypatch.setattr("vda.models.dialog.mca.ROUNDS_AT_ONCE", {"cpu": at_once})
    model = build(dialog.MODELS["mca-i-h"], world, blocks=2)
    d, r = 3, 5
    question, entries = batch.question.tokens[d, r], batch.history.tokens[d, : r + 1].flatten()
    q = model.question_encoder.states(Text(question[question > 0][None]))
    history = model.history_encoder.states(Text(entries[entries > 0][None]))
    regions = model.project(with_boxes(batch.regions))[d, batch.regions.mask[d]][None]

    def mca(stack, x, q):
        for block in stack.encoders:
            q = block(q)
        for block in stack.decoders:
            x = block(x, q)
        return stack.output(
            stack.flatten_x(x, x[..., 0] < 1e9) + stack.flatten_q(q, q[..., 0] < 1e9)
        )

    both = torch.cat([mca(model.image, regions, q), mca(model.history, history, q)], dim=-1)
    assert_close(model(batch).output[d, r], model.fuse(both)[0])
    assert not set(model.image.parameters()) & set(model.history.parameters())


@pytest.mark.parametrize("name", dialog.MODELS)
def test_any_model_can_rank_by_the_likelihood_that_it_trains_on(world, batch, name, tmp_path):
    model = build(dialog.find(f"{name}-gen", tmp_path), world)
    scores = torch.from_numpy(candidate_scores(model, world.dialog_batches)[MAIN])
    output, language = model(batch).output, model.writer.language
    words = [w for w in batch.candidates.tokens[batch.options[2, 4, 7]].tolist() if w]
    e = output[2, 4][None]
    states, _ = language.rnn(language.embedding(torch.tensor([0, *words])), (e, 0 * e))
    read = torch.cat([states, e.expand_as(states)], dim=-1)
    log_p = language.words(language.readout(read)).log_softmax(dim=-1)
    assert_close(scores[2, 4, 7], log_p[range(len(read)), [*words, 0]].sum())

    true = scores.gather(-1, batch.target[..., None])
    tokens = (batch.candidates.lengths[batch.answer] + 1).sum()
    assert_close(model.answer_loss(output, batch), -true.sum() / tokens)
    model.train().objective(batch, 0).terms["answer"].value.backward()
    assert language.words.weight.grad.any()
    assert language(Source.fixed(e), model.eval().write_answers(e)).cost.isfinite().all()


def test_dense_tuning_weighs_each_options_log_probability_by_its_relevance(world):
    model, dialogs = build(dialog.MODELS["lf"], world), world.dialogs
    [batch] = DenseBatches(np.arange(len(dialogs.dense)), 99, world.dialog_batches)
    scores = torch.from_numpy(candidate_scores(model, world.dialog_batches)[MAIN][*dialogs.dense.T])
    expected = nn.functional.cross_entropy(scores, torch.from_numpy(dialogs.relevance))
    assert_close(DenseTuning(model).objective(batch, 0).total(), expected)
