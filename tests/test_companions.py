"""Other histories, a larger set of dialogs, and people's labels of pronouns."""

import json
from dataclasses import replace

import numpy as np
import pytest

from vda.data.antecedents import Antecedents
from vda.data.noise import garble_history
from vda.datasets.dialogs import read_dialogs
from vda.datasets.extra_files import answers_in, picture_id, read_answers, usable
from vda.datasets.vispro import Pronoun, read_vispro
from vda.errors import InputError
from vda.evaluation.histories import Histories
from vda.models import dialog
from vda.reports.history_tables import pronouns_table

from helpers import assert_refused, build, rows, run_in_process

VISPRO = {
    "image_file": "COCO_val2014_000000900001.jpg",
    "sentences": [
        *(["A", "red", "star", "."], ["Is", "it", "big", "?"], ["I", "ca", "n't", "say", "."]),
        *(["A", "circle", "?"], ["Yes", "."], ["Is", "it", "near", "it", "?"]),
    ],
    "pronoun_info": [
        {"current_pronoun": [5, 5], "correct_NPs": [[0, 2]]},
        {"current_pronoun": [8, 8], "correct_NPs": [[0, 2]]},  # in an answer
        {"current_pronoun": [19, 19], "correct_NPs": [[13, 14]]},
        {"current_pronoun": [21, 21], "correct_NPs": [[0, 2], [5, 5], [19, 19]]},
    ],
}


def as_chatir(dialogs, answer=None):
    return json.dumps(
        [
            {
                "img": f"unlabeled2017/{d.image:012}.jpg",
                "dialog": [d.caption, *(f"{r.question}? {answer or r.answer}" for r in d.rounds)],
            }
            for d in dialogs
        ]
    )


def test_a_pronoun_points_at_the_entries_before_its_round(tmp_path):
    (path := tmp_path / "v.jsonlines").write_text(f"\n{json.dumps(VISPRO)}\r\n\n")
    file, [pronouns] = read_vispro(path)
    assert pronouns == [Pronoun(0, {0}), Pronoun(2, {2}), Pronoun(2, {0, 1})]
    assert [turn[:2] for turn in file.dialogs[0].rounds] == [
        ("is it big", "i can't say"),
        ("a circle", "yes"),
        ("is it near it", ""),
    ]


@pytest.mark.parametrize(
    "columns", ["answer,prediction", "true_answer,answer", "true_answers,answer", "answer,Response"]
)
def test_other_answers_are_a_models_and_not_the_true_ones(tmp_path, columns):
    (path := tmp_path / "a.csv").write_text(
        f"dialog,image,question,{columns}\n1,a.png,Red?,yes,no\n"
    )
    assert read_answers(path).dialogs[0].rounds[0].answer == "no"


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ({"output": "yes", "prediction": "no"}, "in output or in prediction"),
        ({"answer": "yes", "prediction": {"a": "no", "b": "maybe"}}, "prediction"),
    ],
)
def test_other_answers_that_are_unclear_are_refused(tmp_path, said, message):
    (path := tmp_path / "a.jsonl").write_text(
        json.dumps({"image": "a.png", "question": "?"} | said)
    )
    with pytest.raises(InputError, match=message):
        read_answers(path)


def test_attention_and_the_rules_are_scored_against_the_marks():
    marks = Antecedents.of([[Pronoun(0, {0}), Pronoun(2, {2})], [Pronoun(1, {0})]], 3, "made up")
    mine = np.array([[0.1, 0.3, 0.6], [0.2, 0.2, 0]])
    table = pronouns_table({"mine": [mine]}, marks, "toy").set_index("model")
    assert table["heaviest"].tolist() == pytest.approx([75, 50, 50, 100 * (1 / 3 + 1 / 2) / 2])
    assert table.loc["mine", "share"] == pytest.approx(55)


def test_the_real_files_have_the_counts_that_their_sources_give(real_data):
    people, blip = (
        read_dialogs(real_data / f"visdial-val-text/{name}.json.gz")
        for name in ("VisDial_v1.0_queries_val", "Human_BLIP2")
    )
    official = read_dialogs(real_data / "text-only/visdial/visdial_1.0_val.json").dialogs
    assert len(people.dialogs) == 2064
    assert len(answers_in(blip, people.dialogs)) == 20_640
    same = answers_in(people, official)
    assert sum(text == official[d].rounds[r].answer for (d, r), text in same.items()) == 970

    train = read_dialogs(real_data / "text-only/visdial/train.jsonl.gz").dialogs
    vispro, _ = read_vispro(real_data / "vispro/val.vispro.1.1.jsonlines.gz")
    assert len(usable(vispro, train, None).rows) == 500 - 43
    assert len(usable(people, train, None).rows) == 2064


def test_a_picture_has_one_id_under_each_of_its_names():
    names = 42, "42", "val/000000000042.jpg", r"a\VisualDialog_val2018_000000000042.JPG"
    assert {*map(picture_id, names)} == {42}
    assert picture_id("scan_42.png") != picture_id("mask_42.png")


def test_own_answers_are_those_of_a_dialog_held_round_by_round(world):
    model, dialogs = build(dialog.MODELS["lf"], world), world.dialogs
    histories, turns = Histories(model, world.dialog_batches, None), dialogs.turns.copy()
    for r in range(10):
        first = histories.of(replace(dialogs, turns=turns)).main.ranks[:, r].argmin(axis=-1)
        turns[:, r, 1] = dialogs.options[np.arange(12), r, first]
    own = histories.own(histories.of(dialogs))
    assert np.array_equal(own.dialogs.turns[:, :-1], turns[:, :-1])
    assert np.array_equal(own.by_round, histories.of(replace(dialogs, turns=turns)).by_round)
    assert not np.array_equal(own.by_round, histories.of(dialogs).by_round)


def test_a_level_of_noise_replaces_that_share_of_the_earlier_words(world):
    def words(dialogs):
        return np.array(" ".join(dialogs.texts[n] for n in dialogs.turns[:, :-1].flat).split())

    for percent in 30, 100:
        noisy = garble_history(world.dialogs, world.tokenizer, 0, percent)
        assert 100 * np.mean(words(noisy) != words(world.dialogs)) == pytest.approx(percent, abs=5)
        assert np.array_equal(noisy.question, world.dialogs.question)


def test_some_of_the_dialogs_keep_their_texts_and_their_labels(world):
    whole, some = world.dialogs, world.dialogs.only(np.array([3, 7]))
    assert some.spoken() == [whole.spoken()[3], whole.spoken()[7]]
    assert np.array_equal(some.tokens[some.options], whole.tokens[whole.options[[3, 7]]])
    assert some.dense.tolist() == [[0, whole.dense[3, 1]], [1, whole.dense[7, 1]]]
    assert np.array_equal(some.relevance, whole.relevance[[3, 7]])


def test_the_three_files_reach_their_tables(world, own_scenes, vda, tmp_path, monkeypatch):
    train, val = (world.data.dialogs[side].dialogs for side in ("train", "val"))
    new = [one._replace(image=9000 + n) for n, one in enumerate(val[:5])]
    blind = tmp_path / "blind/visdial"
    blind.parent.mkdir()
    (own_scenes / "visdial").rename(blind)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "more.json").write_text(as_chatir([*val, *new, *train[:2]]))
    backwards = [one._replace(rounds=one.rounds[::-1]) for one in [*val, *new]]
    (tmp_path / "other.json").write_text(as_chatir(backwards, "a star"))
    (tmp_path / "v.jsonlines").write_text(json.dumps(VISPRO))
    init = "init", "p", "--preset", "tiny", "--data", "blind", "--more-dialogs", "more.json"
    assert_refused(vda(*init, "--pronouns", "other.json"), "other.json, line 1: expected an object")
    assert vda(*init, "--answers", "other.json", "--pronouns", "v.jsonlines")[0] == 0
    monkeypatch.chdir(project := tmp_path / "p")
    assert "more.json: 17 dialogs; 2 are trained on" in run_in_process(vda)

    table2, histories = rows(project, "table2.csv")[1], rows(project, "histories.csv")
    assert (table2["dialogs"], table2["candidates"], table2["ndcg"]) == ("17", "built", "")
    assert [
        (r["history"], r["dialogs"], r["candidates"])
        for r in histories
        if r["model"] == "vda" and r["mrr"]
    ] == [
        (history, *of_the_set)
        for of_the_set in (("17", "built"), ("12", "given"))
        for history in ("true", "own", "words", "foreign", "given")
    ]
    assert next(r["mrr"] for r in histories if r["model"] == "vda") == table2["mrr"]
    assert all(r["ndcg"] for r in histories if r["candidates"] == "given")
    by_rule = {r["model"]: r["heaviest"] for r in rows(project, "pronouns.csv")}
    assert [by_rule[rule] for rule in ("the last turn", "the caption", "chance")] == ["50.00"] * 3
    assert "the answers of another file" in (project / "reports/index.html").read_text()

    (tmp_path / "other.json").write_text(as_chatir(backwards, "a circle"))
    said = run_in_process(vda)
    assert ("wrote data/scores" in said, "wrote data/models" in said) == (True, False)
    (tmp_path / "other.json").write_text(as_chatir(train))
    assert_refused(vda("companions"), "answers only 0 of the 170 test questions")
