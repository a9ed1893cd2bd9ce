"""The default run: do the models learn on the scenes, and from the right source?"""

import json

import pytest

from helpers import rows, sh

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = tmp_path_factory.mktemp("demo")
    sh(project, "vda", "init", ".", "--preset", "demo")
    sh(project, "snakemake", "--cores", 8)
    return project


def test_the_detector_finds_the_objects(demo):
    assert json.loads((demo / "data/detectors/scenes/scores.json").read_text())["recall"] > 95


def test_vqa_answers_come_from_the_picture(demo):
    table = rows(demo, "table1.csv")
    assert [row["model"] for row in table] == ["updn", "vda-noreg", "vda", "vda", "vda"]
    for row in table:
        assert float(row["v2_overall"]) >= float(row["v2_shuffled_regions"]) + 15, row


@pytest.mark.parametrize("model", ["vda-soft", "vda"])
def test_follow_up_answers_come_from_the_history(demo, model):
    [row] = [row for row in rows(demo, "table2.csv") if row["model"] == model]
    assert float(row["r1_follow_ups"]) >= float(row["r1_follow_ups_no_history"]) + 20
