"""`vda test`, with models whose scores are known."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

import vda as package

from helpers import assert_refused, rewrite, sh
from made_up import answers, calls, table, write_sharegpt, write_test_set

LOOKS, GUESSES = ("--model", "made.py:looks"), ("--model", "made.py:guesses")


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_test_set()


def test_two_models_get_their_scores_their_difference_and_their_categories(vda):
    status, printed, said = vda("test", "set", *LOOKS, *GUESSES)
    assert status == 0
    assert "made.py:looks: 24 requests to make" in said  # another image repeats the same ones
    looks, guesses = table()
    assert [*looks][:6] == ["model", "history", "score", "low", "high", "count"]
    assert [*looks.values()][:3] == ["made.py:looks", "true", "100.00"]
    assert (looks["count"], looks["other_image"]) == ("24", "25.00")  # six "no" stay right
    assert float(looks["low"]) == pytest.approx(100 * 8 / (8 + 1.96**2), abs=0.01)  # Wilson's
    assert float(guesses["score"]) == pytest.approx(100 * 2 / 24, abs=0.01)
    first = table("differences")[0]
    assert (first["against"], first["difference"], first["within_noise"]) == (
        "made.py:guesses",
        "91.67",
        "no",
    )
    assert "lead over made.py:guesses is +91.7" in printed
    kinds = [(r["value"], r["count"]) for r in table("categories") if r["category"] == "kind"]
    assert kinds == [("open", "16"), ("closed", "8")] * 2
    assert answers()[1][0]["written"] == "Red."
    scored = json.loads(vda("score", "vqa", "results/answers/made.py-guesses.jsonl", "--json")[1])
    assert scored["overall"] == pytest.approx(float(guesses["score"]), abs=0.01)
    assert not Path("mlflow.db").exists()


def test_no_request_is_made_twice_and_no_answer_outlives_a_change(vda):
    def asked(*more):
        assert vda("test", "set", *LOOKS, *more)[0] == 0
        found = calls()
        assert len({*map(str, found)}) == len(found)
        return len(found)

    assert [asked(), asked(), asked(*GUESSES), asked("--metric", "exact")] == [24, 0, 0, 0]
    Image.new("RGB", (99, 4), "red").save("set/0.png")
    assert asked() == 3
    rewrite("set/test.csv", "3.png,Is it red?", "3.png,Is it pink?")
    assert asked() == 2  # also with another image
    assert asked("--prompt", "Be short.") == 26
    rewrite("made.py", '"Nothing."', '"None."')
    assert asked() == 26


def test_a_file_that_the_function_reads_counts_as_part_of_it(vda):
    Path("lib").mkdir()
    Path("lib/word.txt").write_text("red")
    Path("lib/helper.py").write_text("def read():\n    return open('lib/word.txt').read()\n")
    Path("lib/m.py").write_text("import helper\n\ndef f(messages):\n    return helper.read()\n")

    def answer():
        assert vda("test", "set", "--model", "lib/m.py:f")[0] == 0
        return answers()[0][0]["answer"]

    assert answer() == "red"
    Path("lib/word.txt").write_text("blue")
    assert answer() == "blue"
    rewrite("lib/helper.py", ".read()", ".read() + 's'")
    assert answer() == "blues"


def test_a_killed_run_repeats_nothing(vda):
    dies = (
        "if open('calls.jsonl', 'a').tell() > 700 and 'DIE' in os.environ: os.kill(os.getpid(), 9)"
    )
    rewrite(
        "made.py", "    images, question =", f"    import os\n    {dies}\n    images, question ="
    )
    sh(".", "vda", "test", "set", *LOOKS, status=-9, DIE="1")
    before = len(calls())
    assert vda("test", "set", *LOOKS)[0] == 0
    assert 0 < before < 24 == before + len(calls())


def test_a_function_that_raises_is_not_scored_as_wrong(vda):
    rewrite("made.py", "    if not images:", "    1 / (images[0].width - 2)\n    if not images:")
    status, _, said = vda("test", "set", *LOOKS)
    assert status == 1
    assert "3 of 24 requests failed (made.py, line " in said and "ZeroDivisionError" in said
    assert [table()[0][key] for key in ("score", "count", "failed")] == ["100.00", "21", "3"]
    assert "left out of its scores" in Path("results/index.html").read_text()
    calls()
    assert (vda("test", "set", *LOOKS)[0], len(calls())) == (1, 3)


def test_a_functions_silence_is_counted_and_its_errors_hold_no_key(vda, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "not-a-real-key")
    replies = "{'What': '', 'How': '<think> so', 'Is': 'no'}[parts(messages, 'text')[0].split()[0]]"
    failing = "assert parts(messages, 'image')[0].width > 2, 'at ?key=not-a-real-key'"
    rewrite("made.py", 'return "red"', f"{failing}\n    return {replies}")
    assert vda("test", "set", *GUESSES)[0] == 1
    assert [table()[0][key] for key in ("refused", "failed")] == ["7", "10"]
    assert "?key=***" in (page := Path("results/index.html").read_text())
    assert "not-a-real-key" not in page


def test_every_turn_of_a_conversation_is_scored_after_the_true_ones(vda, rows):
    assert vda("test", write_sharegpt(rows), *LOOKS, "--prompt", "Be brief.")[0] == 0
    assert [(r["task"], r["score"], r["count"]) for r in table()] == [("dialog", "100.00", "24")]
    assert [
        ["user", 2, "Be brief.\nWhat colour is it?"],
        ["assistant", "Red."],
        ["user", "How many pixels wide?"],
    ] in calls()
    assert [r["value"] for r in table("categories")] == ["1", "2", "3"]


def test_a_question_may_have_several_images_or_none_and_a_system_prompt(vda):
    def said(role, text):
        return {"role": role, "content": text}

    later = [said("system", "Be kind."), said("user", "<image>Hi"), said("assistant", "No")]
    later += [said("user", "<image>What colour?"), said("assistant", "green")]
    both = [said("user", "Is <image> like <image>?"), said("assistant", "no")]
    none = [said("user", "What is left?"), said("assistant", "nothing")]
    images = ["0.png", "1.png"], ["2.png", "3.png"], []
    lines = [{"images": i, "messages": m} for i, m in zip(images, (later, both, none), strict=True)]
    Path("set/chats.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert vda("test", "set/chats.jsonl", *LOOKS, "--prompt", "")[0] == 0
    asked = calls()
    assert [["system", "Be kind."], ["user", 2, "Hi?"]] in asked
    assert ["user", 3, "What colour?"] in [
        call[-1] for call in asked if call[1:2] == [["user", 2, "Hi?"]]
    ]
    assert [["user", 4, 5, "Is [image 1] like [image 2] ?"]] in asked
    assert [["user", "What is left?"]] in asked
    assert [record["score"] for record in answers()[0]] == [0, 100, 100, 100]
    assert "test dialogs: 3" in vda("check", "set/chats.jsonl")[1]


def test_the_reported_split_is_tested_or_else_everything(vda):
    def count(*words):
        assert vda("test", *words, *LOOKS)[0] == 0
        return int(table()[0]["count"])

    lines = Path("set/test.csv").read_text().splitlines()
    Path("set/train.csv").write_text("\n".join(lines[:7]))
    Path("set/test.csv").write_text("\n".join([lines[0], *lines[7:]]))
    assert [count("set"), count("set/train.csv"), count("set", "--table", "train.csv")] == [
        18,
        6,
        6,
    ]
    assert count("set/test.csv", "--test-where", "kind=closed") == 6
    shutil.move("set/test.csv", "elsewhere.csv")
    assert count("elsewhere.csv", "--images", "set") == 18


def test_a_sample_is_seeded_and_grows(vda):
    def sample(*flags):
        assert vda("test", "set", *GUESSES, "--limit", *flags)[0] == 0
        return {record["question_id"] for record in answers()[0]}

    assert len(five := sample(5)) == 5
    assert {1, 2, 3, 4, 5} != five == sample(5) < sample(10)
    assert sample(5, "--seed", 1) != five


def test_a_judge_adds_its_verdicts_and_its_silence_is_counted(vda):
    status, _, said = vda("test", "set", *LOOKS, *GUESSES, "--judge", "made.py:judge")
    assert status == 0
    judged = [(row["judged"], row["judged_count"]) for row in table()]
    assert judged == [("100.00", "23"), (f"{100 / 23:.2f}", "23")]
    assert "neither yes nor no to 2 answers" in said


def test_trained_models_get_the_pipelines_scores(by_snakemake, vda):
    scenes, models = by_snakemake / "data/scenes", by_snakemake / "data/models"
    questions = scenes / "vqa/v2_OpenEnded_mscoco_val2014_questions.json"
    for data, name, columns in (
        (questions, "vqa/v2/updn/seed0", {"score": "overall"}),
        (
            scenes / "visdial/visdial_1.0_val.json",
            "dialog/vda/seed0",
            {"mrr": "mrr", "ndcg": "ndcg"},
        ),
    ):
        flags = "--images", scenes / "images/val2014", "--model", models / name
        assert vda("test", data, *flags, *["--metric", "exact"] * ("mrr" in columns))[0] == 0
        saved = json.loads((by_snakemake / "data/scores" / name / "scores.json").read_text())
        for ours, theirs in columns.items():
            assert float(table()[0][ours]) == pytest.approx(
                saved.get("clean", saved)[theirs], abs=0.1
            )
    Path("set/two.csv").write_text('image,question,answer\n"[""0.png"", ""1.png""]",same?,no\n')
    assert_refused(vda("test", "set/two.csv", "--model", models / name), "needs one image")


def test_init_does_not_split_a_test_set(vda):
    assert_refused(vda("init", "p", "--data", "set"), "vda test ")
    assert json.loads(vda("check", "set", "--json")[1])["questions"]["test"] == 24


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.csv", *LOOKS], "absent.csv is missing"),
        (["set", "--model", "absent.py:f"], "absent.py is missing"),
        (["set", "--model", "made.py:absent"], "defines no function 'absent'"),
        (["set", *LOOKS, "--model", "set"], "set is not a model folder"),
        (["set", "--model", "http://127.0.0.1:1/v1"], "Write NAME@http"),
        (["set", "--model", "m@http://me:secret@127.0.0.1:1/v1"], "holds a password"),
        (["set", *LOOKS, "--output", "made.py"], "made.py is not a folder"),
        (["set", *LOOKS, "--answers", "set/test.csv"], "the data has none"),
    ],
)
def test_bad_input_is_refused_before_any_request(vda, words, message):
    assert_refused(result := vda("test", *words), message)
    assert not (calls() or Path("results").exists() or "secret" in result[2])


def test_a_missing_image_and_a_changed_result_are_refused(vda):
    assert vda("test", "set", *LOOKS)[0] == 0
    rewrite("results/scores.csv", "100.00", "99.00")
    assert_refused(vda("test", "set", *LOOKS), "scores.csv exists, and is not as `vda test`")
    Path("set/3.png").unlink()
    assert_refused(vda("test", "set", *LOOKS, "--output", "new"), "image 3.png is absent")


def test_a_function_also_serves_load_predict_and_chat(vda, monkeypatch):
    assert package.load("made.py:looks").ask("set/2.png", "what colour").answer == "Blue."
    assert vda("predict", "set/test.csv", *LOOKS, "--output", "a.jsonl")[0] == 0
    assert json.loads(vda("score", "vqa", "a.jsonl", "--json")[1])["overall"] == 100
    lines = iter(["how many", ""])
    monkeypatch.setattr("builtins.input", lambda _: next(lines))
    assert vda("chat", "set/2.png", *LOOKS)[1].splitlines()[-1] == "4"


def test_runs_go_to_mlflow_once(vda, monkeypatch, tmp_path):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/runs.db")
    assert [vda("test", "set", *LOOKS)[0] for _ in range(2)] == [0, 0]
    client = MlflowClient(uri)
    [run] = client.search_runs([client.get_experiment_by_name("test").experiment_id])
    assert (run.data.params["model"], run.data.metrics["vqa/true/score"]) == ("made.py:looks", 100)


def test_the_pages_show_what_was_written_as_text(vda, browser_page):
    rewrite("made.py", 'return "red"', 'return "<b>=red</b>"')
    assert vda("test", "set", *GUESSES, *LOOKS)[0] == 0
    errors = []
    browser_page.on("pageerror", lambda error: errors.append(error))
    browser_page.goto(Path("results/index.html").absolute().as_uri())
    assert "made.py:looks scores 100.0" in browser_page.inner_text(".finding")
    browser_page.click("text=Mistakes")
    first = browser_page.locator("article").first.inner_text()
    assert "<b>=red</b>" in first and "✓ 2" in first
    assert not errors
