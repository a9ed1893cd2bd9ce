"""The intervals, the verdicts, and the measures that they rest on."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from vda.data.changing_priors import shifted_priors
from vda.data.noise import swap_turns
from vda.evaluation.claims import CHOSEN
from vda.evaluation.deciding import choose_gamma, choose_level, decide
from vda.metrics.attention import mean_gate, share_on_needed
from vda.metrics.clusters import silhouettes
from vda.metrics.findings import finding
from vda.metrics.intervals import Interval, paired_interval
from vda.nn import BernoulliAttention
from vda.reports.findings import sentences


def test_with_one_source_of_variance_the_interval_is_students():
    values = np.random.default_rng(0).normal(size=7)
    expected = tuple(stats.ttest_1samp(values, 0).confidence_interval())
    assert paired_interval(values[None], np.arange(7))[1:] == pytest.approx(expected)
    assert paired_interval(values[:, None].repeat(9, 1), np.arange(9))[1:] == pytest.approx(
        expected
    )
    copies = values.repeat(5)[None], np.arange(7).repeat(5)  # they add no knowledge
    assert paired_interval(*copies)[1:] == pytest.approx(expected)


@pytest.mark.parametrize("seeds", [3, 5])
def test_the_interval_covers_the_truth_as_often_as_it_says(seeds):
    random, clusters, covered = np.random.default_rng(0), np.arange(200) // 10, []
    for _ in range(1000):
        noise = random.normal(size=(seeds, 1)) / 2 + random.normal(size=20)[clusters]
        found = paired_interval(1 + noise + random.normal(size=(seeds, 200)), clusters)
        covered.append(found.low < 1 < found.high)
    assert 0.93 < np.mean(covered) < 0.98


def dialog_runs(seeds, clean=0.0, lost=0.0):
    random = np.random.default_rng([seeds, int(clean + 9)])
    scores = 50 + clean + random.normal(size=(seeds, 400))
    fixed = {"dialog": np.arange(400) // 10, "share": np.full(400, np.nan)}
    fixed["context_free"] = np.arange(400) % 2 == 0
    return [fixed | {"clean": s, "noisy": s - lost + random.normal(size=400)} for s in scores]


@pytest.mark.parametrize("seeds", [1, 4])
def test_verdicts_follow_the_effects_and_one_seed_decides_nothing(seeds):
    runs = {
        "vda": dialog_runs(seeds, clean=2, lost=3),
        "vda-soft": dialog_runs(seeds, lost=1),
        "vda-scratch": dialog_runs(seeds, clean=2)[::-1],
        CHOSEN: [],
    }
    table = decide(runs, {}, 0.4, "toy").set_index("claim")
    decided = {"c": "supported", "d": "contradicted"} if seeds > 1 else {}
    assert table["verdict"].to_dict() == dict.fromkeys("abcdef", "undecided") | decided
    assert table["finding"].to_dict() == table["verdict"].to_dict() | dict.fromkeys(
        "abe", "not run"
    )
    assert table["effect"][["c", "d"]].tolist() == pytest.approx([2, -2], abs=0.2)
    assert table["examples"][["c", "f"]].tolist() == [400, 200]
    assert table["effect"][["a", "b", "e"]].isna().all()
    assert table.loc["a", ["model", "note"]].tolist() == [
        "vda-0.4",
        "vda-noreg is not in the sweep",
    ]


def test_a_gain_on_one_group_of_questions_supports_nothing():
    group = np.arange(1000) // 100
    gained, plain = ({"accuracy": a, "group": group} for a in (1.0 * (group == 0), 0.0 * group))
    same = {"style": np.eye(4), "question_types": np.array([*"aabb"]), "answer_types": np.zeros(4)}
    runs = {CHOSEN: [gained | same] * 3, "vda-noreg": [plain | same] * 3}
    row = decide(runs, {}, 0.5, "toy").set_index("claim").loc["a"]
    assert (row["effect"], row["verdict"]) == (10, "undecided")


def test_a_confounded_claim_stays_undecided_and_says_why():
    runs = {"vda": dialog_runs(4, clean=2), "vda-soft": dialog_runs(4)}
    row = decide(runs, {"c": "a caveat"}, None, "toy", confounds="c").set_index("claim").loc["c"]
    assert (row["verdict"], row["finding"], row["low"] > 0) == ("undecided", "undecided", True)
    assert row["note"].startswith("a caveat; the two models also differ")


@pytest.mark.parametrize(
    ("effect", "control", "claimed", "expected"),
    [
        ((0.2, 0.1, 0.3), None, 0.56, "supported"),
        ((-1, -2, -0.1), (0, -1, 1), 0.56, "contradicted"),
        ((-0.5, -1.2, 0.1), (3, -0.1, 6), 0.56, "no power"),
        ((-0.5, -1.2, 0.1), (0.5, 0.4, 0.6), 0.56, "no power"),
        ((-0.5, -1.2, 0.1), (3, 2, 4), 0.56, "smaller than claimed"),
        ((-0.5, -1.2, 0.1), None, 0.56, "undecided"),
        ((0, -0.6, 0.6), (3, 2, 4), 0.56, "undecided"),
        ((0, -0.7, 0.7), (3, 2, 4), None, "negligible"),
        ((0, -0.8, 0.8), (3, 2, 4), None, "undecided"),
    ],
)
def test_the_first_rule_that_applies_is_the_finding(effect, control, claimed, expected):
    effect, control = Interval(*effect), control and Interval(*control)
    assert finding(effect, 5, control, claimed) == expected
    assert finding(effect, 1, control, claimed) == "undecided"


def made_up(random, effect, seeds=5, spread=0.3):
    """Differences that vary by seed, by dialog and by round, and each round's dialog."""
    clusters = np.arange(400) // 4
    shared = spread * random.normal(size=(seeds, 1)) + random.normal(size=100)[clusters]
    return effect + shared + 3 * random.normal(size=(seeds, 400)), clusters


@pytest.mark.parametrize(
    ("truth", "claimed", "false", "usual"),
    [
        (0, 1, ["supported", "contradicted"], "smaller than claimed"),
        (0, None, ["supported", "contradicted"], "negligible"),
        (1, 1, ["contradicted", "smaller than claimed"], "supported"),
        (0.3, 0.3, ["contradicted", "smaller than claimed"], "undecided"),
    ],
)
def test_false_findings_stay_near_five_percent(truth, claimed, false, usual):
    random = np.random.default_rng(0)
    found = Counter(
        finding(effect, 5, paired_interval(*made_up(random, 4)), claimed)
        for effect in (paired_interval(*made_up(random, truth)) for _ in range(600))
    )
    assert sum(found[name] for name in false) <= 0.06 * 600
    assert found[usual] > 0.6 * 600


def test_the_interval_that_is_planned_is_the_one_that_more_seeds_give():
    random = np.random.default_rng(0)

    def margin(seeds, planned=None):
        found = [paired_interval(*made_up(random, 0, seeds), planned) for _ in range(200)]
        return np.mean([interval.high - interval.effect for interval in found])

    assert margin(4, planned=30) == pytest.approx(margin(30), rel=0.05)
    assert margin(4) > 1.8 * margin(30)


def test_notes_give_the_seeds_that_would_decide_and_a_gain_below_the_claim():
    def note(gains):
        soft = dialog_runs(len(gains))
        vda = [run | {"clean": run["clean"] + gain} for run, gain in zip(soft, gains, strict=True)]
        return decide({"vda": vda, "vda-soft": soft}, {}, None, "toy")["note"][2]

    needed = next(n for n in range(4, 99) if stats.t.ppf(0.975, n - 1) / n**0.5 < 1)
    assert note([0, 1, 2]).endswith(f"; {needed} seeds would probably decide")
    assert note([0.2, 0.21, 0.22]) == "the effect is above 0, but smaller than claimed"


def test_the_level_of_noise_is_that_which_costs_most_like_the_papers():
    assert choose_level({10: [0.5, 0.7], 30: [2, 5], 50: [4.4, 4.4]}) == 30
    assert choose_level({}) is None


def test_gamma_is_chosen_by_the_mean_over_seeds():
    assert choose_gamma({0.5: [30, 10], 0.4: [21, 21], 0.2: [22, 20]}) == 0.2
    assert choose_gamma({}) is None


def test_the_shifted_set_holds_whole_groups_within_its_share():
    sizes = {"x": 300, "y": 40, "z": 25}
    groups = [(kind, answer) for kind in "abcd" for answer, n in sizes.items() for _ in range(n)]
    moved = shifted_priors(groups, 0.1, seed=0, crossover=0)
    taken, left = ({*map(tuple, np.array(groups)[side])} for side in (moved, ~moved))
    assert not taken & left
    assert 0.08 < moved.mean() <= 0.1
    assert not shifted_priors(groups, 0, seed=0, crossover=0).any()


def test_the_summary_says_which_supported_effects_fall_short_of_the_claim():
    claims = pd.DataFrame(
        {"claim": [*"abc"], "statement": [*"ABC"], "high": 0.3, "claimed": [0.95, 0.2, np.nan]}
    )
    [(_, rest)] = sentences(claims.assign(finding="supported"))
    assert rest.endswith("(a) A, though by less than claimed; (b) B; (c) C.")


def test_the_silhouette_compares_question_types_within_an_answer_type():
    style = np.array([[0.0], [1], [4], [5], [100], [101]])
    values = silhouettes(style, np.array([*"aabbcc"]), np.array([*"xxxxyy"]))
    assert values[:4] == pytest.approx([350 / 4.5, 250 / 3.5, 250 / 3.5, 350 / 4.5])
    assert np.isnan(values[4:]).all()


def test_attention_is_scored_against_the_needed_turn():
    attention = np.array([[[0.8, 0], [0.1, 0.3]]])
    assert mean_gate(attention) == pytest.approx(np.array([[0.8, 0.2]]))
    shares = share_on_needed(attention, np.array([[-1, 1]]))
    assert shares == pytest.approx(np.array([[np.nan, 0.75]]), nan_ok=True)


def test_perfect_bernoulli_attention_scores_as_perfect_soft_attention_does():
    logits = 100 * torch.eye(10)[None]
    p = BernoulliAttention(p_min=0.01, p_max=0.8, draws=1)(logits, torch.ones(10, 10).tril().bool())
    assert share_on_needed(p.numpy(), np.arange(10)[None], floor=0.01) == pytest.approx(1)


def test_foreign_turns_come_whole_from_other_dialogs(world):
    marks = np.arange(240, dtype=np.int32).reshape(12, 10, 2) + 2
    clean = type(world.dialogs)(**vars(world.dialogs) | {"turns": marks})
    noisy = swap_turns(clean, seed=0, rounds=range(3, 4))
    changed = (noisy.turns != marks).any(axis=-1)
    assert changed.sum(axis=1).tolist() == [3] * 12
    assert not changed[:, -1].any()
    assert (np.diff(noisy.turns) == 1).all()
    assert (((noisy.turns[..., 0] - 2) // 20 != np.arange(12)[:, None]) == changed).all()
    assert np.array_equal(noisy.question, clean.question)
