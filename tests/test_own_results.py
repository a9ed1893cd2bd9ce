"""What a user with a table gets back: categories, mistakes, scores, comparisons and tuning."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import binomtest, ttest_rel

from vda.evaluation.outcomes import Outcomes
from vda.metrics.intervals import of_seeds, score_interval
from vda.pipeline.estimate import progress
from vda.reports.examples import Examples
from vda.reports.mistakes import render

from helpers import assert_refused, copy_project, edit_params, rows, sh

MARKUP = "</script><b>bold</b><img src=x onerror=alert(1)>"
UPDN = "data/models/vqa/v2/updn/seed0"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, small_detr):
    """Questions and dialogs about coloured squares, with a test set that shares their images."""
    (root := (base := tmp_path_factory.mktemp("own")) / "clinic").mkdir()
    asked, talks = [], []
    for n in range(24):
        colour = ["red", "lime", "blue"][n % 3]
        Image.new("RGB", (40, 32 + n), colour).save(root / f"{n}.png")
        kinds = [
            ("Is it red?", "Yes." if colour == "red" else "no", "CLOSED"),
            ("Which blood type?", "A+" if n % 2 else "A-", "OPEN"),
            (f"What colour {MARKUP}?", colour, "=1+1"),
            ("What is the sum?", "=1+1", "open "),
        ]
        for k, (question, answer, kind) in enumerate(kinds):
            row = {"scan": f"{n}.png", "question": question, "answer": answer, "answer_type": kind}
            asked.append(row | {"fold": "test_a" if (n + k) % 4 == 0 else "free"})
            talks.append(row | {"dialog": n, "fold": "test_b" if n > 21 else "free"})
    pd.DataFrame(asked).to_csv(root / "asked.csv", index=False)
    pd.DataFrame(talks).to_csv(root / "talks.csv", index=False)
    flags = ["--column", "image=scan", "--test-where", "fold=test_*"]
    sh(base, "vda", "init", project := base / "p", "--data", root, *flags)
    changes = {
        "regions.extractor": "detr",
        "regions.weights": str(small_detr),
        "regions.short_side": 32,
        "regions.least": 2,
    }
    changes |= {"regions.most": 4, "stages.shards": [0], "sweep.from_scratch": []}
    changes |= {"sweep.vqa_models": ["prior", "question-only", "updn"]}
    changes |= {"stages.vqa_figures": [], "stages.dialog_figures": []}
    changes |= {"model.width": 16, "model.embedding": 8, "pretrain.learning_rate": 0.03}
    changes |= {
        f"{part}.{key}": 12 for part in ("pretrain", "transfer") for key in ("epochs", "min_steps")
    }
    edit_params(project, changes)
    (base / "log").write_text(sh(project, "snakemake", "--cores", 2))
    return project


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(copy := copy_project(finished, tmp_path))
    return copy


def overall(project, model):
    [row] = [row for row in rows(project, "table1.csv") if row["model"] == model]
    return pytest.approx(float(row["v2_overall"]), abs=0.005)


def test_the_reports_name_their_set_and_not_the_benchmark(finished):
    assert [(r["model"], r["reported"]) for r in rows(finished, "table1.csv")] == [
        (model, "test") for model in ("prior", "question-only", "updn", "vda")
    ]
    shown = (finished / "reports/index.html").read_text().partition("<summary>params.yaml")[0]
    assert "24 test questions and 8 test rounds" in shown
    assert "Accuracy by answer_type" in shown
    assert not re.search(r"\bv2\b", re.sub(r'"data:[^"]+"', "", shown))
    total = re.findall(r"(\d+) of (\d+) jobs done", (finished.parent / "log").read_text())
    assert sorted(int(done) for done, _ in total) == [*range(1, int(total[0][1]) + 1)]


def test_categories_add_up_to_the_tables(finished):
    found = [
        r
        for r in rows(finished, "categories.csv")
        if (r["model"], r["category"]) == ("updn", "answer_type")
    ]
    assert {r["value"]: r["count"] for r in found} == {"CLOSED": "6", "OPEN": "12", "'=1+1": "6"}
    mean = sum(float(r["score"]) * int(r["count"]) for r in found) / 24
    assert mean == pytest.approx(overall(finished, "updn").expected, abs=0.01)
    assert all(0 <= float(r["low"]) <= float(r["score"]) <= float(r["high"]) <= 100 for r in found)
    [dialog] = [
        r
        for r in rows(finished, "categories.csv")
        if (r["task"], r["category"]) == ("dialog", "all")
    ]
    assert dialog["score"] == rows(finished, "table2.csv")[0]["mrr"]


def test_an_interval_is_wilsons_and_widens_with_shared_pictures():
    for right, count in (0, 3), (40, 40), (300, 1000):
        scores = 100.0 * (np.arange(count) < right)[None]
        wilson = binomtest(right, count).proportion_ci(method="wilson")
        assert score_interval(of_seeds(scores, np.arange(count)))[1:] == pytest.approx(
            100 * np.array(wilson), abs=0.01
        )
    alone, repeated = (
        score_interval(of_seeds(scores, np.arange(1000))),
        score_interval(of_seeds(scores.repeat(5, axis=1), np.arange(5000) // 5)),
    )
    assert repeated == pytest.approx(alone)


def test_the_mistakes_are_filtered_in_a_browser(finished, browser_page):
    from playwright.sync_api import expect

    page, faults = browser_page, []
    page.on("pageerror", faults.append)
    page.goto((finished / "reports/mistakes.html").as_uri())
    for row in rows(finished, "categories.csv"):
        if (row["task"], row["category"]) == ("vqa", "answer_type"):
            page.select_option("#model", row["model"])
            page.select_option("#category", f"answer_type={row['value'].lstrip(chr(39))}")
            right = round(float(row["score"]) * int(row["count"]) / 100)
            for outcome, count in ("right", right), ("wrong", int(row["count"]) - right):
                page.select_option("#outcome", outcome)
                expect(page.locator(f"article tr.lit .{outcome}")).to_have_count(count)
                expect(page.locator("article")).to_have_count(count)
    page.select_option("#outcome", "all")
    page.select_option("#category", "")
    page.fill("#search", "bold")
    expect(page.locator("article h2")).to_have_text([f"What colour {MARKUP}?"] * 6)
    expect(page.locator("article .box").first).to_be_visible()
    assert page.locator("article img").first.evaluate("image => image.naturalWidth") == 40
    page.locator("article .frame").first.click()
    assert page.locator("dialog img").bounding_box()["width"] > 600
    page.keyboard.press("Escape")
    page.select_option("#task", "dialogs")
    expect(page.locator("article").first.locator("li")).to_have_text([re.compile(r"\d\.\d\d")] * 3)
    assert not faults


def test_the_address_holds_the_filters_and_search_reads_history_and_file(tmp_path, browser_page):
    from playwright.sync_api import expect

    n, page = np.arange(200), browser_page
    models = {"m": [Outcomes(n, n, 100.0 * (n % 4 > 0), ["a"] * len(n), None)]}
    files, turns = [[f"scans/file{k}x.png"] for k in n], [["", f"turn{k}x"] for k in n]
    found = Examples("vqa", "val", [{}], models, files, ["q"] * 200, [["b"]] * 200, turns, "all")
    (tmp_path / "mistakes.html").write_text(render([found], tmp_path, "many"))
    (tmp_path / "index.html").write_text("The tables")

    def lists(outcome, count):
        expect(page.locator("#outcome")).to_have_value(outcome)
        expect(page.locator("#count")).to_have_text(f"{count} of 200")

    page.goto((tmp_path / "mistakes.html").as_uri())
    page.locator("#more").scroll_into_view_if_needed()
    page.select_option("#outcome", "right")
    assert page.evaluate("scrollY") == 0
    page.click("text=Back to the tables")
    page.go_back()
    lists("right", 150)
    page.reload()
    lists("right", 150)
    for text in "turn7x", "FILE9X":
        page.fill("#search", text)
        lists("right", 1)
    page.go_back()
    lists("right", 150)
    page.go_back()
    lists("wrong", 50)


def test_the_page_draws_few_of_ten_thousand_rows(tmp_path, browser_page):
    from playwright.sync_api import expect

    n = np.arange(10_000)
    texts, outcomes = (
        [f"q{k}" for k in n],
        Outcomes(n, n, 100.0 * (n % 4 > 0), ["a"] * len(n), None),
    )
    examples = Examples(
        "vqa",
        "val",
        [{}],
        {"m": [outcomes]},
        [[]] * len(n),
        texts,
        [["b"]] * len(n),
        [[]] * len(n),
        "all",
    )
    (tmp_path / "m.html").write_text(render([examples], tmp_path, "many"))
    browser_page.goto((tmp_path / "m.html").as_uri())
    expect(browser_page.locator("#count")).to_have_text("2,500 of 10,000")
    browser_page.click("#more")
    expect(browser_page.locator("article")).to_have_count(80)


@pytest.mark.parametrize("output", ["p.csv", "p.jsonl"])
def test_predict_and_score_give_the_figure_of_the_tables(project, finished, vda, output):
    table = finished.parent / "clinic/asked.csv"
    assert vda("predict", table, "--model", UPDN, "--output", output)[0] == 0
    for predictions in output, f"{UPDN.replace('models', 'scores')}/predictions.json":
        status, out, _ = vda("score", "vqa", predictions, "--annotations", table, "--json")
        assert (status, json.loads(out)["overall"]) == (0, overall(project, "updn"))
    assert (
        vda(
            "predict",
            table,
            "--model",
            UPDN,
            "--output",
            output,
            "--test-where",
            "fold=test*",
            "--column",
            "image=scan",
        )[0]
        == 0
    )
    assert json.loads(vda("score", "vqa", output, "--json")[1])["overall"] == overall(
        project, "updn"
    )
    if output == "p.csv":
        written = [*csv.DictReader(Path(output).read_text("utf-8-sig").splitlines())]
        assert {"'=1+1", "A-"} & {row["true_answer"] for row in written} >= {"'=1+1"}


@pytest.mark.parametrize("left_out", ["answer_type", "multiple_choice_answer", "question_type"])
def test_annotations_need_only_their_answers(tmp_path, vda, left_out):
    notes = [
        {
            "question_id": n,
            "answer_type": "unanswerable",
            "multiple_choice_answer": "the cat",
            "question_type": "what",
        }
        | {"answers": [{"answer": "the cat" if k < votes else "dog"} for k in range(10)]}
        for n, votes in enumerate([9, 1])
    ]
    notes = [{key: value for key, value in note.items() if key != left_out} for note in notes]
    (tmp_path / "a.json").write_text(json.dumps({"annotations": notes}))
    (tmp_path / "p.tsv").write_text("question_id\tanswer\n1\tcat\n0\tCat!\n")
    out = vda("score", "vqa", tmp_path / "p.tsv", "--annotations", tmp_path / "a.json", "--json")[1]
    assert json.loads(out)["overall"] == pytest.approx((100 + 30) / 2)


@pytest.mark.parametrize(
    ("truth", "predicted", "expected"),
    [
        ("question,answer\nq,a\nr,b", "question,answer,response\nq,a,a\nr,b,zzz", 50),
        ("question,A,B,answer\nq,cat,dog,B\nr,cat,dog,A", "question,answer\nq,(B)\nr,cat", 100),
        ('question,answer\nq,"[10,20,30,40]"', 'question,answer\nq,"[10,20,30,40]"', 100),
        ("id,question,answer\n2,q,a\n1,r,b", "id,answer\n1,b\n2,a", 100),
        ("qid,question,answer\n1,q,a\n2,q,b", "qid,question,answer\n2,q,b\n1,q,a", 100),
        ("qid,question,answer\n2,q,a\n1,r,b", "qid,question,answer\n1,q,a\n2,r,b", 100),
        ("qid,image,question,answer\n1,x/a.png,q,a", "qid,image,question,answer\n1,a.png,q,a", 100),
    ],
    ids=["beside the truth", "letters", "box", "ids", "one text", "other ids", "other paths"],
)
def test_each_prediction_meets_its_own_truth(tmp_path, vda, truth, predicted, expected):
    (tmp_path / "t.csv").write_text(truth)
    (tmp_path / "p.csv").write_text(predicted)
    out = vda("score", "vqa", tmp_path / "p.csv", "--annotations", tmp_path / "t.csv", "--json")[1]
    assert json.loads(out)["overall"] == expected


def test_two_files_are_compared_as_by_a_paired_t_test(tmp_path, vda, monkeypatch):
    monkeypatch.chdir(tmp_path)
    right = list(np.random.default_rng(0).random((2, 200)) < [[0.8], [0.5]])
    right.append(np.roll(right[0], 1))  # as good, on other questions
    truth = pd.DataFrame({"image": range(200), "question": "Is it?", "answer": "yes"})
    truth.to_csv("truth.csv", index=False)
    for name, marks in zip("abc", right, strict=True):
        truth.assign(answer=np.where(marks, "Yes", "no")).sample(frac=1, random_state=0).to_csv(
            f"{name}.csv", index=False
        )
    for other, marks, within in ("b.csv", right[1], False), ("c.csv", right[2], True):
        found = json.loads(
            vda("compare", "a.csv", other, "--annotations", "truth.csv", "--json")[1]
        )
        expected = ttest_rel(100.0 * right[0], 100.0 * marks).confidence_interval()
        assert (found["low"], found["high"], found["within_noise"]) == pytest.approx(
            (*expected, within)
        )
    assert "a.csv is better" in vda("compare", "b.csv", "a.csv", "--annotations", "truth.csv")[1]
    assert_refused(vda("compare", "a.csv", "b.csv"), "Name their file with --annotations")
    for name in "ab":
        truth.assign(true_answer=name).to_csv(f"{name}.csv", index=False)
    assert_refused(vda("compare", "a.csv", "b.csv"), "differ in their true answers")


def test_two_models_are_compared_on_the_same_examples(project, vda):
    found = json.loads(vda("compare", UPDN, "prior", "--json")[1])
    assert (found["a"], found["b"]) == (overall(project, "updn"), overall(project, "prior"))
    lead = json.loads(vda("compare", UPDN, "question-only", "--json")[1])
    [row] = [row for row in rows(project, "table1.csv") if row["model"] == "updn"]
    in_the_table = [float(row[f"v2_{name}"]) for name in ("lead", "lead_low", "balanced")]
    compared = [lead["difference"], lead["low"], lead["balanced"]["a"]]
    assert in_the_table == pytest.approx(compared, abs=0.005)
    assert "within the noise" in vda("compare", "dialog/vda", "dialog/vda")[1]
    assert_refused(vda("compare", "updn", "vda"), "Choose from vqa/v2/vda-0.5, dialog/vda")
    assert_refused(vda("compare", "updn", "dialog/vda"), "scored on different examples")


def test_tuning_chooses_on_held_out_data_and_leaves_the_sweep_alone(project, vda):
    from mlflow import MlflowClient

    before = (project / UPDN / "receipt.json").read_text()
    shutil.rmtree("data/splits")
    status, out, _ = vda("tune", "updn", "learning_rate", "1e-9", "0.03")
    assert status == 0
    assert (project / UPDN / "receipt.json").read_text() == before
    assert vda("tune", "updn", "learning_rate", "1e-9", "0.03") == (0, out, "")
    client = MlflowClient(f"sqlite:///{project}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("vqa-tuning").experiment_id])
    kept = {
        run.data.params["pretrain.learning_rate"]: run.data.metrics["kept_held_out"] for run in runs
    }
    scores = json.loads((project / UPDN.replace("models", "scores") / "scores.json").read_text())
    assert (len(runs), kept["0.03"]) == (2, pytest.approx(scores["held_out"]))
    assert f"The best is {'0.03' if kept['0.03'] > kept['1e-09'] else '1e-9'}." in out
    assert len({run.data.metrics["loss/answer"] for run in runs}) == 2
    assert not any(name.startswith("test/") for run in runs for name in run.data.metrics)
    assert_refused(vda("tune", "updn", "learning_rat", "1"), "learning_rat is not a setting")


def test_the_time_left_follows_the_jobs_that_are_alike():
    done = [{"stage": "a", "kind": "train", "start": 0, "end": 600}] * 2  # side by side
    assert (
        progress(done + [{"stage": "b", "kind": "train"}] * 14)
        == "2 of 16 jobs done, about 1 h 10 min left"
    )
    assert progress(
        [*done, {"stage": "a", "kind": "train"}, {"stage": "c", "kind": "network"}]
    ).endswith("at least 5 min left")
