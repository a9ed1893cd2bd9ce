"""Evaluation runs a model over the same input once."""

import numpy as np
import pytest

from vda.data.antecedents import Antecedents
from vda.datasets.vispro import Pronoun
from vda.evaluation import histories, ranking
from vda.evaluation.answering import inner
from vda.evaluation.histories import Histories
from vda.evaluation.history_scores import at_the_pronouns
from vda.evaluation.outcomes import Outcomes, heaviest
from vda.evaluation.vqa import evaluate_vqa
from vda.models import dialog, vqa

from helpers import build


def batches_seen_by(model):
    seen = []
    model.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    return seen


def test_own_answers_run_no_dialog_twice_with_the_same_history(world):
    model = build(dialog.MODELS["lf"], world)
    passes, seen = Histories(model, world.dialog_batches, None), batches_seen_by(model)
    passes.own(passes.of(world.dialogs))
    read = [
        (int(seed), *tokens[tokens > 0].tolist())
        for batch in seen
        for seed, tokens in zip(batch.seed, batch.history.tokens, strict=True)
    ]
    assert len(set(read)) == len(read) > len(world.dialogs.pictures)


def test_the_candidates_are_hashed_once_for_all_passes(world, monkeypatch):
    calls, hashed = [], ranking.tie_breakers
    for module in ranking, histories:
        monkeypatch.setitem(vars(module), "tie_breakers", lambda t: calls.append(1) or hashed(t))
    passes = Histories(build(dialog.MODELS["lf"], world), world.dialog_batches, None)
    passes.of(world.dialogs)
    passes.of(world.dialogs.without_history())
    assert len(calls) == 1


@pytest.mark.parametrize(("first", "passes"), [(0, 0), (3, 1)])
def test_pronouns_need_a_pass_only_in_other_dialogs(world, tmp_path, first, passes):
    model, batches = build(dialog.MODELS["vda-soft"], world), world.dialog_batches
    clean, seen = Histories(model, batches, None).of(world.dialogs), batches_seen_by(model)
    world.dialogs.only(np.arange(first, 12)).save(tmp_path / "pronoun_dialogs")
    Antecedents.of([[Pronoun(2, {1})]], 10, "made up").save(tmp_path / "antecedents")
    [found] = at_the_pronouns(model, batches, clean, tmp_path)["pronouns"]["attention"]
    assert found == pytest.approx(clean.scored.attention[first, 2], abs=1e-5)
    assert len(seen) == passes


def test_the_regions_weights_come_from_the_pass_that_answers(world, tmp_path):
    model = build(vqa.MODELS["vda"], world)
    test = world.question_batches.over(world.split.test, 512)
    expected = heaviest(test.pictures.boxes(test.rows), inner(model, test)["regions"])
    seen = batches_seen_by(model)
    evaluate_vqa(model, test, "auto", tmp_path, tmp_path / "resume")
    assert np.array_equal(Outcomes.of(tmp_path).boxes, expected)
    assert len(seen) == 4  # the test set, other images, the validation set, and the style's sample
