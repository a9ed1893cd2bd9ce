"""What must not change a score. Every model in the two MODELS dicts is held to these."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn.functional import pad

from vda.data.dialogs import NOTHING
from vda.evaluation.ranking import MAIN, candidate_scores, rank
from vda.models import dialog, vqa
from vda.nn import Regions, Text

from helpers import build


@pytest.fixture(params=[*dialog.MODELS, "lf-gen", "vda-gen"])
def model(request, world, tmp_path):
    return build(dialog.find(request.param, tmp_path), world)


def changed(world, **changes):
    return replace(world.dialog_batches, dialogs=replace(world.dialogs, **changes))


def scores(model, batches):
    """Of the main output and its variants: (outputs, N, R, C)."""
    return np.stack(list(candidate_scores(model, batches).values()))


def padded(regions):
    """With two more regions of junk, masked out."""
    more = (0, 0, 0, 2)
    features, boxes = pad(regions.features, more, value=9), pad(regions.boxes, more, value=1)
    return Regions(features, boxes, pad(regions.mask, (0, 2)))


def test_the_true_answers_index(model, world):
    other = changed(world, target=(world.dialogs.target + 17) % 100)
    assert_array_equal(scores(model, other), scores(model, world.dialog_batches))


def test_the_rounds_own_answer_and_later_rounds(model, world):
    turns, question = world.dialogs.turns.copy(), world.dialogs.question.copy()
    turns[:, 4:], question[:, 5:] = turns[::-1, 4:].copy(), question[::-1, 5:].copy()
    before = scores(model, world.dialog_batches)
    assert_allclose(
        scores(model, changed(world, turns=turns, question=question))[:, :, :5],
        before[:, :, :5],
        atol=1e-5,
    )
    assert not np.allclose(
        scores(model, changed(world, turns=turns))[:, :, 5], before[:, :, 5], atol=1e-4
    )


def test_a_dialog_that_ends_early(model, world):
    turns, question = world.dialogs.turns.copy(), world.dialogs.question.copy()
    turns[:6, 3:] = question[:6, 3:] = NOTHING
    short = changed(world, turns=turns, question=question)
    asked = short.dialogs.asked
    assert_allclose(
        scores(model, short)[:, asked], scores(model, world.dialog_batches)[:, asked], atol=1e-5
    )
    assert rank(model, short)[MAIN].asked.sum() == 6 * 3 + 6 * 10
    model.train().objective(next(iter(short)), 0).total().backward()
    assert all(w.grad.isfinite().all() for w in model.parameters() if w.grad is not None)


def test_padding_of_words_and_regions(model, world):
    batch = next(iter(world.dialog_batches))
    names = "question", "history", "earlier_questions", "earlier_answers"
    texts = {name: Text(pad(getattr(batch, name).tokens, (0, 7))) for name in names}
    wider = replace(batch, **texts, regions=padded(batch.regions))
    torch.testing.assert_close(model(wider).output, model(batch).output)


def test_the_order_of_the_candidates(model, world):
    order = np.random.default_rng(0).permutation(100)
    shuffled = changed(world, options=world.dialogs.options[..., order])
    assert_array_equal(scores(model, shuffled), scores(model, world.dialog_batches)[..., order])


def test_the_order_of_the_candidates_when_all_scores_tie(model, world):
    for weights in (model.writer if model.generative else model.candidate_encoder).parameters():
        torch.nn.init.zeros_(weights)
    assert len(np.unique(scores(model, world.dialog_batches))) < 6  # a writer's, one per length
    backwards = rank(model, changed(world, options=world.dialogs.options[..., ::-1]))[MAIN]
    assert_array_equal(backwards.ranks[..., ::-1], rank(model, world.dialog_batches)[MAIN].ranks)


def test_the_size_and_order_of_batches(model, world):
    singly = replace(world.dialog_batches, rows=np.arange(12)[::-1], size=1)
    assert_allclose(scores(model, singly)[:, ::-1], scores(model, world.dialog_batches), atol=1e-5)


@pytest.mark.parametrize("name", vqa.MODELS)
def test_vqa_targets_padding_and_batch_size(name, world):
    model, batch = build(vqa.MODELS[name], world), next(iter(world.question_batches))
    logits = model(batch).logits
    other = replace(
        batch,
        targets=1 - batch.targets,
        question=Text(pad(batch.question.tokens, (0, 7))),
        regions=padded(batch.regions),
    )
    torch.testing.assert_close(model(other).logits, logits)
    singly = replace(world.question_batches, rows=world.split.train[:32], size=1)
    torch.testing.assert_close(torch.cat([model(one).logits for one in singly]), logits)


def test_late_fusion_reads_each_history_as_one_sequence(world):
    model, batch = build(dialog.MODELS["lf"], world), next(iter(world.dialog_batches))
    entries = batch.history.tokens[3, :6].flatten()
    whole = model.history_encoder(Text(entries[entries != 0][None]))[0]
    torch.testing.assert_close(model._history(batch.history)[3, 5], whole)
