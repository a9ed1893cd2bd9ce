"""The default run: do the models learn on the scenes, and from the right source?"""

import json

import pytest

from helpers import edit_params, rows, sh

pytestmark = pytest.mark.long

SEEING = ["updn", "advreg", "vda-noreg", "rubi", "lmh", "vda-ssl", "vda-plus", "vda"]
DIALOG = ["lf", "rva", "mca-i-h", "mvan", "vda-soft", "vda", "vda-plus"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The default run, and then the VQA models that it leaves out, on the ordinary split."""
    project = tmp_path_factory.mktemp("demo")
    sh(project, "vda", "init", ".", "--preset", "demo")
    sh(project, "snakemake", "--cores", 8)
    assert [row["model"] for row in rows(project, "table1.csv")] == [
        "question-only",
        *SEEING[:3],
        "vda-ssl",
        "vda-plus",
        *["vda"] * 3,
        "rarest-answer",
        "prior",
    ]
    (project / "reports/table1.csv").rename(project / "reports/default.csv")
    changes = {"sweep.vqa_models": ["question-only", *SEEING[:-1]], "stages.splits": ["v2"]}
    edit_params(project, changes | {"transfer.from": "v2/vda-0.5"})
    sh(project, "snakemake", "--cores", 8, "reports/table1.csv")
    return project


def row_of(project, table, model):
    [row] = [row for row in rows(project, table) if row["model"] == model]
    return row


def test_the_detector_finds_the_objects(demo):
    assert json.loads((demo / "data/detectors/scenes/scores.json").read_text())["recall"] > 95


def test_vqa_answers_come_from_the_picture(demo):
    seeing = [row for row in rows(demo, "table1.csv") if row["model"] in SEEING]
    assert {row["model"] for row in seeing} == set(SEEING)
    for row in seeing:
        assert float(row["v2_overall"]) >= float(row["v2_shuffled_regions"]) + 15, row


@pytest.mark.parametrize("model", SEEING)
def test_seeing_models_beat_the_question_alone(demo, model):
    floor = float(row_of(demo, "table1.csv", "question-only")["v2_overall"])
    scores = [float(row["v2_overall"]) for row in rows(demo, "table1.csv") if row["model"] == model]
    assert min(scores) > floor


@pytest.mark.parametrize("model", DIALOG)
def test_dialog_models_learn(demo, model):
    assert float(row_of(demo, "table2.csv", model)["mrr"]) > 50
    assert float(row_of(demo, "table3.csv", model)["mrr"]) > 50


@pytest.mark.parametrize("model", [model for model in DIALOG if model != "mca-i-h"])
def test_dialog_models_gain_from_the_history(demo, model):
    row = row_of(demo, "table2.csv", model)
    assert float(row["mrr"]) > float(row["mrr_no_history"])


@pytest.mark.parametrize("model", ["vda-soft", "vda"])
def test_follow_up_answers_come_from_the_history(demo, model):
    row = row_of(demo, "table2.csv", model)
    assert float(row["r1_follow_ups"]) >= float(row["r1_follow_ups_no_history"]) + 20


def test_vda_ssl_gains_under_changing_priors_where_the_blind_rule_does_not(demo):
    paper = [float(r["cp_balanced"]) for r in rows(demo, "default.csv") if r["model"] == "vda"]
    assert float(row_of(demo, "default.csv", "vda-ssl")["cp_balanced"]) >= max(paper) + 5
    assert float(row_of(demo, "default.csv", "rarest-answer")["cp_balanced"]) < min(paper)


def test_the_gates_of_vda_plus_open_on_the_needed_turn_alone(demo):
    row = row_of(demo, "table2.csv", "vda-plus")
    assert max(float(row["gate_context_free"]), float(row["gate_context_free_round1"])) < 10
    assert float(row["gate_needed"]) > 50
