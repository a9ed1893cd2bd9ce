"""Real photos, questions and dialogs, with vda installed outside the checkout."""

import os
import sys

import pytest

from helpers import CHECKOUT, ENVIRONMENT, edit_params, rows, sh

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The commands of a new environment."""
    folder = tmp_path_factory.mktemp("environment")
    sh(folder, sys.executable, "-m", "venv", ".")
    return folder / "bin"


def run(scripts, folder, command, *arguments):
    path = f"{scripts}{os.pathsep}{ENVIRONMENT['PATH']}"
    sh(folder, scripts / command, *arguments, PATH=path)


def new_project(scripts, source, data, folder):
    run(scripts, folder, "pip", "uninstall", "--yes", "vda")
    run(scripts, folder, "pip", "install", source)
    run(scripts, folder, "vda", "init", "P", "--preset", "small", "--data", data)
    assert (folder / "P/src/vda").resolve().is_relative_to(scripts.parent)
    return folder / "P"


def build_all(scripts, project):
    """Table 2, by model."""
    run(scripts, project, "snakemake", "--cores", 8)
    assert rows(project, "table1.csv")
    assert len(rows(project, "table3.csv")) == len(rows(project, "table2.csv"))
    assert (project / "reports/figures/tsne.png").stat().st_size
    return {row["model"]: row for row in rows(project, "table2.csv")}


def test_photos_from_a_wheel(scripts, real_data, tmp_path):
    sh(CHECKOUT, sys.executable, "-m", "build", "--outdir", tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    project = new_project(scripts, wheel, real_data / "coco-mini", tmp_path)
    table = build_all(scripts, project)
    assert table.keys() >= {"lf", "rva", "mca-i-h", "mvan", "vda-soft", "vda", "vda-plus"}
    assert float(table["vda"]["mrr"]) > float(table["prior"]["mrr"]) > 25
    assert table["vda"]["ndcg"] == ""  # this sample has no dense annotations

    others = ["prior", "question-only", "updn", "advreg", "rubi", "lmh", "vda-noreg"]
    edit_params(project, {"sweep.vqa_models": others, "stages.writing": ["captions"]})
    build_all(scripts, project)
    accuracy = {row["model"]: float(row["v2_overall"]) for row in rows(project, "table1.csv")}
    assert accuracy.keys() == {*others, "vda"}
    assert accuracy["lmh"] > accuracy["updn"] / 2
    assert len(rows(project, "captions.csv")) == 2


@pytest.mark.xfail(strict=True, reason="its NDCG falls short; see docs/results.md")
def test_vda_plus_on_official_dialogs(real_data, tmp_path):
    sh(tmp_path, "vda", "init", ".", "--preset", "small", "--data", real_data / "text-only")
    edit_params(tmp_path, {"sweep.from_scratch": ["vda-plus"], "sweep.transferred": []})
    sh(tmp_path, "snakemake", "--cores", 2, "reports/table2.csv")
    row, _ = rows(tmp_path, "table2.csv")
    assert float(row["mrr"]) >= 50
    assert float(row["ndcg"]) >= 48


def test_text_from_a_git_url(scripts, real_data, tmp_path):
    """This installs the last commit, without any change made since."""
    project = new_project(scripts, f"git+{CHECKOUT.as_uri()}", real_data / "text-only", tmp_path)
    fewer = {"sweep.gammas": [0.5], "sweep.vqa_models": [], "sweep.from_scratch": []}
    fewer |= {"sweep.transferred": ["vda"]}
    edit_params(project, fewer | {"stages.splits": ["cp"]})
    table = build_all(scripts, project)
    assert float(table["vda"]["mrr"]) >= 36
    assert float(table["vda"]["ndcg"]) >= 30
