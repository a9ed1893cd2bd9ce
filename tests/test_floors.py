"""The floors of the tables, and what is said about a model that has learnt nothing."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import balanced_accuracy_score

from vda.data.split import make_split
from vda.evaluation.floors import dialog_floor, rarest_answers, vqa_floors
from vda.metrics.balance import balanced
from vda.metrics.intervals import Sample
from vda.metrics.vqa import accuracy
from vda.reports.sanity_checks import sanity_warnings
from vda.reports.tables import with_leads

from helpers import copy_project, rows, sh


def test_the_vqa_floor_by_brute_force(world):
    questions, split = world.questions, world.split

    def earned(answer, among, kind):
        asked = [row for row in among if questions.question_types[row] == kind]
        return sum(accuracy(answer, questions.human_answers(row)) for row in asked)

    least = most = 0  # since answers may tie in training
    for kind in set(questions.question_types):
        trained = {answer: earned(answer, split.train, kind) for answer in split.answers}
        best = [a for a, score in trained.items() if score > max(trained.values()) - 1e-6]
        tested = [100 * earned(answer, split.test, kind) / len(split.test) for answer in best]
        least, most = least + min(tested), most + max(tested)
    assert most - least < 3
    assert least - 1e-6 <= vqa_floors(questions, split)["prior"].scores["overall"] <= most + 1e-6


def test_the_rarest_answer_beats_a_split_with_changing_priors_and_balance_undoes_that(world):
    settings = {"crossover": 0.1, "held_out": 0.05, "shifted": 0, "min_answer_count": 1}
    questions, split = world.questions, make_split(world.questions, "cp", seed=0, **settings)
    trained = Counter((questions.question_types[n], questions.truth(n)) for n in split.train)
    for row, answer in zip(split.test, rarest_answers(questions, split), strict=True):
        kind = questions.question_types[row]
        assert trained[kind, answer] <= min(n for (of, _), n in trained.items() if of == kind)
    rarest, prior = (found.scores for found in vqa_floors(questions, split).values())
    assert rarest["overall"] > prior["overall"] + 20
    assert abs(rarest["balanced"] - prior["balanced"]) < (rarest["overall"] - prior["overall"]) / 2


def test_balanced_accuracy_is_scikit_learns_within_each_question_type():
    random = np.random.default_rng(0)
    kinds, truths = random.choice([*"ab"], 300, p=[0.8, 0.2]), random.choice([*"xxxxyyz"], 300)
    said = np.where(random.random(300) < 0.4, truths, "x")
    expected = sum(
        np.mean(kinds == kind) * balanced_accuracy_score(truths[kinds == kind], said[kinds == kind])
        for kind in "ab"
    )
    groups = [*zip(kinds, truths, strict=True)]
    assert balanced(said == truths, groups, np.arange(300)) == pytest.approx(100 * expected)


def test_a_model_is_doubted_unless_it_leads_the_blind_one_beyond_the_noise():
    random, dialogs = np.random.default_rng(0), np.arange(200)
    blind = random.normal(40, 20, 200)
    noise = random.normal(0, 10, 200)
    scores = {"lf-blind": blind, "clear": blind + 3, "lucky": blind + noise - noise.mean() + 1}
    table = pd.DataFrame({"model": [*scores], "mrr": [v.mean() for v in scores.values()]})
    samples = {name: [Sample(values, dialogs)] for name, values in scores.items()}
    table = with_leads(table, "mrr_lead", samples, "lf-blind")
    expected = ttest_rel(scores["lucky"], blind).confidence_interval()
    assert table.iloc[2, 2:].tolist() == pytest.approx([1, *expected])
    [doubt] = sanity_warnings({"table2": table})
    assert "does not lead the blind model beyond the noise: lucky (+1.00, from -" in doubt


def test_the_dialog_floor_by_brute_force(world):
    file = world.data.dialogs["val"]
    turns = [turn for dialog in file.dialogs for turn in dialog.rounds]
    given = Counter(turn.answer for turn in turns)
    times = np.array([[given[file.answers[option]] for option in turn.options] for turn in turns])
    true = np.array([[given[turn.answer]] for turn in turns])
    first, last = (times > true).sum(axis=1) + 1, (times >= true).sum(axis=1)
    floor, _ = dialog_floor(world.dialogs, world.dialogs)
    assert 100 * np.mean(1 / last) <= floor["mrr"] <= 100 * np.mean(1 / first)
    assert floor["mean_rank"] == pytest.approx(np.mean(first + last) / 2, abs=0.3)


def test_each_doubt_names_its_models_and_a_sound_model_has_none():
    table = pd.DataFrame(
        [
            ["sound", 50, 40, 30],
            ["low", 35, 20, 30],
            ["stubborn", 50, 40, 95],
            ["blind", 50, 49.5, 30],
            ["pictureless", 50, None, 30],
            ["prior", 35, None, 100],
        ],
        columns=["model", "mrr", "mrr_shuffled_regions", "commonest_answer"],
    )
    assert sanity_warnings({"table2": table}) == [
        "Table 2, MRR. Not above 35.00, the score of a rule that needs no model: low (35.00).",
        "Table 2, MRR. Gives nearly one answer to everything: stubborn (95% the same).",
        "Table 2, MRR. Does not use the image: blind (50.00, and 49.50 with another).",
        "Table 2, MRR. Was given no images: pictureless (50.00).",
    ]


def test_every_table_ends_with_its_floor(by_snakemake):
    for table, score, shuffled in (
        ("table1.csv", "v2_overall", "v2_shuffled_regions"),
        ("table2.csv", "mrr", "mrr_shuffled_regions"),
    ):
        *models, floor = rows(by_snakemake, table)
        assert floor["model"] == "prior"
        assert float(floor[score]) > 20
        assert all(float(row[shuffled]) > 0 for row in models[:2])
    assert rows(by_snakemake, "table3.csv")[-1]["mrr"] == floor["mrr"]


def test_the_page_and_the_end_of_a_run_say_that_tiny_learns_nothing(
    by_snakemake, browser_page, tmp_path
):
    project = copy_project(by_snakemake, tmp_path)
    (project / "reports/index.html").unlink()
    ending = sh(project, "snakemake", "--cores", 1).rpartition("(100%) done")[2]
    browser_page.goto((project / "reports/index.html").as_uri())
    for text in (ending, browser_page.inner_text("body")):
        assert "a rule that needs no model" in text
        assert "Does not use the image" in text
        assert "Was given no images" not in text
    model, *_ = rows(project, "table2.csv")
    shown = " ".join(browser_page.inner_text("body").split())
    for name in "mrr", "ndcg", "mean_rank", "mrr_shuffled_regions":
        low, high = (float(model[f"{name}_{end}"]) for end in ("low", "high"))
        assert f"{model[name]} {low:.1f} to {high:.1f}" in shown or high - low < 1
