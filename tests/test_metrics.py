import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vda.metrics.ranking import ndcg, ranks_from_scores, retrieval, tie_breakers
from vda.metrics.vqa import accuracy, summarize


def test_vqa_accuracy_equals_the_official_scorer_on_every_golden_case(real_data):
    cases = json.loads((real_data / "golden/vqa_accuracy.json").read_text())["cases"]
    assert len(cases) == 140
    ours = [accuracy(case["prediction"], case["answers"]) for case in cases]
    assert ours == pytest.approx([case["accuracy"] for case in cases], abs=1e-6)


def test_score_vqa_equals_the_official_scorer(real_data, vda):
    official = json.loads((real_data / "golden/vqa_scores.json").read_text())
    status, out, _ = vda(
        *("score", "vqa", real_data / "golden/vqa_predictions.json", "--json"),
        *("--annotations", real_data / "text-only/vqa/v2_mscoco_val2014_annotations.json.gz"),
    )
    by_type = {kind.replace("/", "_"): value for kind, value in official["perAnswerType"].items()}
    assert status == 0
    expected = {"overall": official["overall"], "rule": "vqa"} | by_type
    assert {name: json.loads(out)[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_score_visdial_equals_the_official_scorer(real_data, vda):
    official = json.loads((real_data / "golden/visdial_scores.json").read_text())
    folder = real_data / "text-only/visdial"
    command = ("score", "visdial", real_data / "golden/visdial_ranks.json", "--json")
    command += ("--dialogs", folder / "visdial_1.0_val.json")
    _, out, _ = vda(*command, "--dense", folder / "visdial_1.0_val_dense_annotations.json")
    expected = {
        k.replace("@", ""): 100 * official[k] for k in ("ndcg", "mrr", "r@1", "r@5", "r@10")
    }
    assert json.loads(out) == pytest.approx(expected | {"mean_rank": official["mean"]}, abs=1e-4)
    assert json.loads(vda(*command)[1])["ndcg"] is None


def test_tied_scores_gain_nothing_from_the_official_option_order(real_data):
    data = json.loads((real_data / "text-only/visdial/visdial_1.0_val.json").read_text())["data"]
    rounds = [turn for dialog in data["dialogs"] for turn in dialog["dialog"]]
    options = np.array([turn["answer_options"] for turn in rounds])
    breakers, tied = tie_breakers(data["answers"])[options], np.zeros(options.shape)
    backwards = ranks_from_scores(tied, breakers[:, ::-1])
    assert (ranks_from_scores(tied, breakers) == backwards[:, ::-1]).all()


@given(st.integers(2, 12), st.data())
def test_vqa_accuracy_is_the_mean_over_leaving_each_person_out(people, data):
    answers = data.draw(st.lists(st.sampled_from(["cat", "dog"]), min_size=people, max_size=people))
    left_out = [
        min(1, (answers[:n] + answers[n + 1 :]).count("cat") / min(3, people - 1))
        for n in range(people)
    ]
    assert accuracy("cat", answers) == pytest.approx(np.mean(left_out))


@given(st.lists(st.integers(0, 2), min_size=2, max_size=20), st.randoms())
def test_ranks_follow_the_scores_and_never_the_position(values, random):
    scores, breakers = np.array(values, float), tie_breakers(map(str, range(len(values))))
    order = random.sample(range(len(values)), len(values))
    ranks = ranks_from_scores(scores, breakers)
    assert (ranks_from_scores(scores[order], breakers[order]) == ranks[order]).all()
    assert scores[ranks.argsort()].tolist() == sorted(values, reverse=True)


def test_ndcg_by_hand_leaves_out_a_round_with_nothing_relevant():
    ranks, relevance = np.array([[2, 3, 1], [1, 2, 3]]), np.array([[1, 0.5, 0], [0, 0, 0]])
    expected = (1 / math.log2(3)) / (1 + 0.5 / math.log2(3))
    assert ndcg(ranks, relevance) == pytest.approx(100 * expected)


def test_a_metric_that_the_data_cannot_give_is_none():
    assert summarize([1.0], ["other"]) == {
        "overall": 100,
        "yes_no": None,
        "number": None,
        "other": 100,
    }
    assert set(retrieval(np.array([])).values()) == {None}
    assert ndcg(np.zeros((0, 100)), np.zeros((0, 100))) is None


def test_the_interval_of_bleu_is_as_wide_as_a_bootstraps():
    from vda.metrics.bleu import bleu, bleu_sample
    from vda.metrics.intervals import estimate

    random, errors = np.random.default_rng(0), []
    true = random.integers(50, size=(200, 8))
    said = np.where(random.random(true.shape) < random.random((200, 1)), 99, true)
    written, references = ([" ".join(map(str, row)) for row in rows] for rows in (said, true))
    for _ in range(30):
        rows = random.integers(200, size=200)
        errors.append(bleu([written[n] for n in rows], [[references[n]] for n in rows]))
    found = estimate([bleu_sample(written, references := [[text] for text in references])])
    assert found.effect == pytest.approx(bleu(written, references))
    assert found.error == pytest.approx(np.std(errors), rel=0.5)
