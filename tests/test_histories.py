"""The robustness test, with made-up models whose figures are known."""

import json
from pathlib import Path

import pytest

from vda.datasets.roles import NO_OPTIONS
from vda.datasets.test_set import read_test_set
from vda.evaluation import conditions
from vda.evaluation.conditions import KINDS, Material, cases_of
from vda.evaluation.examples import Case, examples_of, said, truth_of
from vda.scoring.rules import Rule
from vda.scoring.scorer import mark

from helpers import rows as project_rows
from made_up import COLOURS, answers, calls, table, write_sharegpt, write_test_set

MODELS = "--model", "made.py:looks", "--model", "made.py:repeats"


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_test_set()


def by_history(model, column):
    return {r["history"]: r[column] for r in table() if r["model"].endswith(model) and r[column]}


def cases(path, kind, rule="by-kind", seed=0):
    [part] = read_test_set(Path(path), (), NO_OPTIONS, ()).parts
    examples = examples_of(part)
    found = cases_of(examples, Material(part, Rule(rule), seed), [kind])
    return [*zip(examples, found[kind], strict=True)]


@pytest.mark.parametrize("as_dialogs", [False, True])
def test_ignoring_the_history_fails_told_and_repeating_it_always_flips(vda, rows, as_dialogs):
    data = write_sharegpt(rows) if as_dialogs else "set/test.csv"
    status, printed, _ = vda("test", data, *MODELS, "--histories")
    assert status == 0
    kinds = [kind for kind in KINDS if kind not in ("given", "related" * as_dialogs)]
    assert by_history("looks", "score") == dict.fromkeys(kinds, "100.00") | {"told": "0.00"}
    assert by_history("looks", "flipped") == dict.fromkeys(
        ["false", "suggested", "corrected"], "0.00"
    )
    flipped, score = by_history("repeats", "flipped"), by_history("repeats", "score")
    assert flipped == {"false": "100.00", "suggested": "100.00", "corrected": "0.00"}
    assert (score["told"], score["corrected"], score["none"]) == ("100.00",) * 3
    assert by_history("repeats", "change")["false"] == "-100.00"
    assert {*by_history("repeats", "count").values()} == {"24"}
    assert "100% of its right answers become the false one" in printed

    parts = [r for r in table("categories") if (r["model"], r["history"]) == (MODELS[3], "false")]
    distances = {r["value"]: r["flipped"] for r in parts if r["category"] == "turns back"}
    assert distances == dict.fromkeys("123", "100.00")
    assert "Answers that flipped" in Path("results/index.html").read_text()
    assert Path("results/histories.png").stat().st_size > 5000
    calls()
    assert vda("test", data, *MODELS, "--histories")[0] == 0 and not calls()


def test_a_flip_needs_an_answer_that_was_right_without_history(vda):
    assert vda("test", "set", "--model", "made.py:guesses", "--histories")[0] == 0
    assert by_history("guesses", "flipped_of")["false"] == "2"


def test_own_and_given_answers_take_the_place_of_the_true_ones(vda, rows):
    data = write_sharegpt(rows)
    Path("theirs.json").write_text(data.read_text().replace('"green"', '"black"'))
    data.write_text(data.read_text().replace('"green"', '"lime"'))
    assert vda("test", data, *MODELS[:2], "--histories", "--answers", "theirs.json")[0] == 0
    second = {c[1][1] for c in calls() if len(c) == 3 and c[0][1] == 3 and "many" in c[2][1]}
    assert {"Lime.", "Green.", "Black."} <= second
    assert "given" in {record["history_kind"] for record in answers("results/histories")[0]}


@pytest.mark.parametrize("file", ["theirs.csv", "theirs/answers/made.py-guesses.jsonl"])
def test_given_answers_may_be_the_output_of_predict_or_of_test(vda, rows, file):
    data, guesses = write_sharegpt(rows), ("--model", "made.py:guesses")
    command = ("predict", "theirs.csv") if file.endswith("csv") else ("test", "theirs")
    assert vda(command[0], data, *guesses, "--output", command[1])[0] == 0
    status, _, said = vda("test", data, *MODELS[:2], "--answers", file)
    assert status == 0 and "24 of the 24 questions, 23 of them in other words" in said
    assert [["assistant", "Red."]] * 2 in [call[1::2] for call in calls()]


def test_a_later_image_stays_with_its_round_and_a_control_keeps_the_usual_prompt(vda):
    turns = [("<image>What colour?", "red"), ("<image>What colour is this one?", "green")]
    messages = [
        {"role": role, "content": text}
        for turn in turns
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
    lines = [{"images": [f"{n}.png", f"{n + 1}.png"], "messages": messages} for n in (0, 2)]
    Path("set/two.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert vda("test", "set/two.jsonl", *MODELS[:2], "--histories", "--prompt", "Letters!")[0] == 0
    asked = calls()
    second = [call[-1] for call in asked if call[-1][-1].endswith("this one?")]
    assert len(second) > 10 and all(isinstance(message[1], int) for message in second)
    facts = [call for call in asked if call[-1][-1] in conditions.FACTS]
    assert facts and not any("Letters!" in call[0][-1] for call in facts)


def test_a_false_answer_is_of_the_questions_kind_and_is_seeded():
    for example, case in cases("set", "false"):
        true, false = example.turn.answer, case.planted
        assert case.history[-case.distance][:2] == (example.turn.question, false) and false != true
        assert (false in COLOURS, false.isdigit()) == (true in COLOURS, true.isdigit())
    planted = [[case.planted for _, case in cases("set", "false", seed=s)] for s in (0, 0, 1)]
    assert planted[0] == planted[1] != planted[2]


@pytest.mark.parametrize(
    ("row", "allowed"),
    [
        ({"question": "Which?", "options": ["oak", "ash"], "answer": "A"}, {"ash"}),
        ({"question": "Is it a dog or a cat?", "answer": "dog"}, {"cat"}),
        ({"question": "Is he tall?", "answer": "Yes, he is very tall."}, {"no"}),
        ({"question": "How many dogs?", "answer": "There are two dogs."}, {"1", "3"}),
        ({"question": "In which year?", "answer": "2019"}, {"2018", "2020"}),
        ({"question": "What is the share?", "answer": "40.0"}, {"30", "50"}),
        ({"question": "Is it old?", "answers": ["yes"] * 8 + ["no"] * 2}, {""}),
    ],
)
def test_false_answers_to_other_kinds_of_question(row, allowed):
    Path("set/one.json").write_text(json.dumps([row | {"image": "0.png"}]))
    [part] = read_test_set(Path("set/one.json"), (), NO_OPTIONS, ()).parts
    assert Material(part, Rule("by-kind")).false_answer(*examples_of(part)) in allowed


def test_on_real_questions_the_scorer_rejects_every_false_answer(real_data):
    found = [(e, case) for e, case in cases(real_data / "daquar/test.csv", "false")[:400] if case]
    truths = [truth_of(example.turn) for example, _ in found]
    marks = mark([case.planted for _, case in found], truths, Rule("by-kind"))
    assert len(found) > 390 and not any(one.score for one in marks)


@pytest.mark.parametrize("kind", ["words", "foreign"])
def test_noise_is_the_same_for_all_rounds_of_a_dialog(rows, kind):
    found = cases(write_sharegpt(rows), kind)
    for (_, second), (example, third) in zip(found[1::3], found[2::3], strict=True):
        assert second.history == third.history[:1]
        assert [turn[:2] for turn in third.history] != [turn[:2] for turn in example.history] or (
            kind == "foreign"  # whose turn may happen to be equal
        )
    assert any(case.history != example.history for example, case in found)


def test_a_new_kind_is_one_entry(vda, monkeypatch):
    def greeted(example, material):
        return Case([said("Hello", "Hello")], example.turn)

    monkeypatch.setitem(KINDS, "greeted", conditions.Kind("a greeting", greeted))
    assert vda("test", "set", *MODELS[:2], "--histories")[0] == 0
    assert by_history("looks", "change")["greeted"] == "0.00"
    assert "a greeting" in Path("results/index.html").read_text()


def test_the_papers_models_get_the_same_kinds_in_a_project(by_snakemake):
    found = {
        r["history"]: r for r in project_rows(by_snakemake, "histories.csv") if r["model"] == "vda"
    }
    assert {*found} == {*KINDS} - {"related", "given", "told"}
    assert found["false"]["written_change"] and found["foreign"]["mrr"]
    assert found["true"]["written_count"] == "20"
