"""The findings, and the measures that they rest on."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from vda.data.changing_priors import shifted_priors
from vda.data.noise import swap_turns
from vda.evaluation.claims import CHOSEN, CLAIMS
from vda.evaluation.deciding import SMALLER, Experiment, decide
from vda.evaluation.gathering import choose_gamma, choose_level, gather
from vda.metrics.attention import mean_gate, share_of_all, share_on_needed
from vda.metrics.clusters import silhouettes
from vda.metrics.findings import Evidence, holm
from vda.metrics.intervals import Interval, estimate, of_seeds
from vda.nn import BernoulliAttention
from vda.reports.findings import sentences
from vda.runs import Run


def findings(runs, task="dialog", **facts):
    seeds = range(len(next(iter(runs.values()))))
    named = {f"{task}/{name}": saved for name, saved in runs.items()}
    return decide(Experiment(named, seeds, **facts), "toy").claims.set_index("claim")


def dialog_runs(seeds, clean=0.0, lost=0.0):
    random = np.random.default_rng([seeds, int(clean + 9)])
    scores = 50 + clean + random.normal(size=(seeds, 400))
    fixed = {"dialog": np.arange(400) // 10, "overall": np.full(400, np.nan)}
    fixed["context_free"] = np.arange(400) % 2 == 0
    return [fixed | {"clean": s, "noisy": s - lost + random.normal(size=400)} for s in scores]


def gaining(gains, key="clean"):
    soft = dialog_runs(len(gains))
    vda = [run | {key: run["clean"] + gain} for run, gain in zip(soft, gains, strict=True)]
    return {"vda": vda, "vda-soft": soft}


@pytest.mark.parametrize("seeds", [1, 4])
def test_verdicts_follow_the_effects_and_one_seed_decides_nothing(seeds):
    table = findings(
        {
            "vda": dialog_runs(seeds, clean=2, lost=3),
            "vda-soft": dialog_runs(seeds, lost=1),
            "vda-scratch": dialog_runs(seeds, clean=2)[::-1],
        }
    )
    decided = {"c": "supported", "d": "contradicted"} if seeds > 1 else {}
    assert table["verdict"].to_dict() == dict.fromkeys("abcdef", "undecided") | decided
    assert table["finding"].to_dict() == table["verdict"].to_dict() | dict.fromkeys(
        "abe", "not run"
    )
    assert table["effect"][["c", "d"]].tolist() == pytest.approx([2, -2], abs=0.2)
    assert table["relative"][["c", "d"]].tolist() == pytest.approx([4, -200], rel=0.15)
    assert table["claimed_relative"][[*"acd"]].tolist() == pytest.approx(
        [21.0, 0.86, 24.5], rel=0.01
    )
    assert table["examples"][["c", "f"]].tolist() == [400, 200]
    assert table["effect"][["a", "b", "e"]].isna().all()


def test_the_expected_gates_decide_and_the_draws_do_not():
    runs = gaining([-1.0, -1.01, -0.99])
    for ours, soft in zip(*runs.values(), strict=True):
        ours |= {"clean/expected": soft["clean"], "noisy/expected": soft["noisy"]}
    assert findings(runs).loc[["c", "d"], "effect"].tolist() == [0, 0]


def test_blind_models_test_no_claim_about_images():
    runs = gaining([1, 1.1, 1.2]) | {"vda-scratch": dialog_runs(3, clean=-5)}
    assert findings(runs).loc["f", "finding"] == "supported"
    blind = findings(runs, has_images=False)
    assert blind.loc[[*"abcf"], "finding"].tolist() == ["not run"] * 2 + ["supported", "not run"]
    assert "no images" in blind.loc["f", "note"]


def test_a_gain_on_one_group_of_questions_supports_nothing():
    group = np.arange(1000) // 100
    same = {"style": np.eye(4), "question_types": np.array([*"aabb"]), "answer_types": np.zeros(4)}
    same |= {"cluster": group, "weight": np.ones(1000)}
    gained, plain = (same | {"accuracy": a} for a in (1.0 * (group == 0), 1.0 * (group == 1) / 2))
    row = findings({CHOSEN: [gained] * 3, "vda-noreg": [plain] * 3}, "vqa").loc["a"]
    assert (row["effect"], row["verdict"]) == (5, "undecided")


def test_a_confounded_claim_stays_undecided_and_says_why():
    runs = {"vda": dialog_runs(4, clean=2), "vda-soft": dialog_runs(4)}
    row = findings(runs, notes={"c": "a caveat"}, confounded="c").loc["c"]
    assert (row["verdict"], row["finding"], row["low"] > 0) == ("undecided", "undecided", True)
    assert row["note"].startswith("a caveat; the two models also differ")


@pytest.mark.parametrize(
    ("effect", "p", "claimed", "control", "expected"),
    [
        ((0.2, 0.1, 0.3), 0.04, 0.56, None, "supported"),
        ((0.2, 0.1, 0.3), 0.06, 0.56, None, "undecided"),
        ((-1, -2, -0.1), 0.04, 0.56, (0, -1, 1), "contradicted"),
        ((-1, -2, -0.1), 0.2, None, None, "no gain"),
        ((-0.5, -1.2, 0.1), 1, 0.56, None, "no gain"),
        ((-0.5, -1.2, 0.1), 1, 0.56, (3, -0.1, 6), "no gain"),
        ((-0.5, -1.2, 0.1), 1, None, (3, -0.1, 6), "no power"),
        ((0, -0.6, 0.6), 1, 0.56, (3, 2, 4), "undecided"),
        ((0, -0.7, 0.7), 1, None, (3, 2, 4), "no gain"),
        ((0, -0.8, 0.8), 1, None, (3, 2, 4), "undecided"),
    ],
)
def test_the_first_rule_that_applies_is_the_finding(effect, p, claimed, control, expected):
    evidence = Evidence(Interval(*effect), p, 5, claimed, control and Interval(*control))
    assert evidence.finding == expected
    assert evidence._replace(seeds=1).finding == "undecided"


def test_holms_correction_by_hand():
    assert holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005}, 4) == pytest.approx(
        {"d": 0.02, "a": 0.03, "c": 0.06, "b": 0.06}
    )
    assert holm({"a": 0.01, "b": 0.5}, 6) == pytest.approx({"a": 0.06, "b": 1})


def test_with_no_effect_under_five_percent_of_runs_give_any_verdict():
    random, clusters, verdicts = np.random.default_rng(0), np.arange(20), Counter()
    for _ in range(400):
        differences = random.normal(size=(6, 5, 1)) + random.normal(size=(6, 5, 20))
        p = {n: estimate(of_seeds(d, clusters)).p for n, d in zip(CLAIMS, differences, strict=True)}
        verdicts.update(plain=min(p.values()) < 0.05, corrected=min(holm(p, 6).values()) < 0.05)
    assert verdicts["corrected"] < 0.05 * 400 < verdicts["plain"]


def test_notes_give_the_largest_gain_the_seeds_that_would_decide_and_a_gain_below_the_claim():
    def note(gains):
        return findings(gaining(gains)).loc["c", "note"]

    needed = next(n for n in range(4, 99) if stats.t.isf(0.025 / 6, n - 1) / n**0.5 < 1)
    assert note([0, 1, 2]) == f"{needed} seeds would probably decide"
    assert note([0.2, 0.21, 0.22]) == SMALLER
    assert note([-0.1, 0, 0.1]) == "the interval allows a gain of at most 0.25"
    assert "Holm's correction is not passed" in note([0.8, 1, 1.2])


def test_a_gate_gains_by_closing_where_no_turn_is_needed_and_not_by_its_scale():
    needed, rounds = np.array([[[0, 0], [0, 1.0]]]), np.ones((1, 2), bool)
    soft = np.array([[[1, 0], [0.2, 0.8]]])
    shares = [share_of_all(w, needed, rounds).mean() for w in (soft, soft / 2, soft * [[0], [1]])]
    assert shares == pytest.approx([0.4, 0.4, 0.8])


def test_the_level_of_noise_is_that_which_costs_most_like_the_papers():
    assert choose_level({10: [0.5, 0.7], 30: [2, 5], 50: [4.4, 4.4]}) == 30
    assert choose_level({}) is None


def test_gamma_is_the_best_on_validation_and_the_least_of_equals():
    assert choose_gamma({0.5: 20, 0.4: 21, 0.2: 21}) == 0.2


@pytest.mark.parametrize(("is_strict", "gain"), [(False, 10), (True, -5)])
def test_each_seed_is_paired_with_itself_at_its_own_gamma(tmp_path, is_strict, gain):
    """Seed 7 chooses the later γ, and each seed has a test set of another size."""
    runs = [Run("vqa", "vda-noreg", seed, s) for s in ("v2", "cp") for seed in (7, 1, 2)]
    runs += [run._replace(model="vda", gamma=gamma) for gamma in (0.2, 0.5) for run in runs]
    for run in runs:
        (folder := tmp_path / run.path).mkdir(parents=True)
        is_chosen, ones = run.gamma == (0.5 if run.seed == 7 else 0.2), np.ones(10 + run.seed)
        accuracy = ones * (run.seed / 10 + is_chosen * {"cp": 0.1, "v2": -0.05}[run.split])
        np.savez(folder / "examples.npz", accuracy=accuracy, cluster=ones.cumsum(), weight=ones)
        np.savez(folder / "style.npz", style=np.eye(2), question_types=[0, 0], answer_types=[0, 0])
        (folder / "scores.json").write_text(json.dumps({"validation_balanced": int(is_chosen)}))
    facts = {"has_references": True, "has_images": True, "is_strict": is_strict}
    claims, _, seeds = decide(gather(tmp_path, runs, {}, **facts), "toy")
    assert claims.loc[0, ["effect", "low", "high"]].tolist() == pytest.approx([gain] * 3)
    assert "γ = 0.5, 0.2, 0.2" in claims["note"][0]
    assert seeds["score"][:3].tolist() == pytest.approx([70 + gain, 10 + gain, 20 + gain])


def test_the_shifted_set_holds_whole_groups_within_its_share():
    sizes = {"x": 300, "y": 40, "z": 25}
    groups = [(kind, answer) for kind in "abcd" for answer, n in sizes.items() for _ in range(n)]
    moved = shifted_priors(groups, 0.1, seed=0, crossover=0)
    taken, left = ({*map(tuple, np.array(groups)[side])} for side in (moved, ~moved))
    assert not taken & left
    assert 0.08 < moved.mean() <= 0.1
    assert not shifted_priors(groups, 0, seed=0, crossover=0).any()


def test_the_summary_says_which_supported_effects_fall_short_of_the_claim():
    claims = pd.DataFrame({"claim": [*"ab"], "statement": [*"AB"], "note": [SMALLER, np.nan]})
    [(_, rest)] = sentences(claims.assign(finding="supported"))
    assert rest.endswith("(a) A, though by less than claimed; (b) B.")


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
