"""A small real data set, VQA-RAD, as its authors ship it and under the defaults."""

import pytest

from helpers import rows, sh

pytestmark = pytest.mark.long


def test_the_official_test_set_is_reported_and_vda_is_above_the_floor(real_data, tmp_path):
    flags = ["--table", "VQA_RAD Dataset Public.json", "--test-where", "phrase_type=test_*"]
    sh(tmp_path, "vda", "init", project := tmp_path / "p", "--data", real_data / "vqa-rad", *flags)
    sh(project, "snakemake", "--cores", 8)
    scores = {row["model"]: float(row["v2_overall"]) for row in rows(project, "table1.csv")}
    assert scores["vda"] > scores["prior"]
    counts = {row["value"]: int(row["count"]) for row in rows(project, "categories.csv")}
    assert [counts[value] for value in ("all", "CLOSED", "OPEN")] == [451, 272, 179]
    assert "synpic" in (project / "reports/mistakes.html").read_text()
