"""Real photos, questions and dialogs, with vda installed outside the checkout."""

import os
import sys

import pytest

from helpers import CHECKOUT, ENVIRONMENT, rows, sh

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The commands of a new environment."""
    folder = tmp_path_factory.mktemp("environment")
    sh(folder, sys.executable, "-m", "venv", ".")
    return folder / "bin"


def run_small(scripts, source, data, folder):
    """Install vda from `source`, and build every report of a new project."""
    path = {"PATH": f"{scripts}{os.pathsep}{ENVIRONMENT['PATH']}"}
    sh(folder, scripts / "pip", "uninstall", "--yes", "vda")
    sh(folder, scripts / "pip", "install", source)
    sh(folder, scripts / "vda", "init", "P", "--preset", "small", "--data", data, **path)
    project = folder / "P"
    assert (project / "src/vda").resolve().is_relative_to(scripts.parent)
    sh(project, scripts / "snakemake", "--cores", 8, **path)
    assert len(rows(project, "table1.csv")) == 5
    assert len(rows(project, "table3.csv")) == 3
    assert (project / "reports/figures/tsne.png").stat().st_size
    return {row["model"]: row for row in rows(project, "table2.csv")}


def test_photos_from_a_wheel(scripts, real_data, tmp_path):
    sh(CHECKOUT, sys.executable, "-m", "build", "--outdir", tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    table = run_small(scripts, wheel, real_data / "coco-mini", tmp_path)
    assert float(table["vda"]["mrr"]) > 25
    assert table["vda"]["ndcg"] == ""  # this sample has no dense annotations


def test_text_from_a_git_url(scripts, real_data, tmp_path):
    """This installs the last commit, without any change made since."""
    table = run_small(scripts, f"git+{CHECKOUT.as_uri()}", real_data / "text-only", tmp_path)
    assert float(table["vda"]["mrr"]) >= 36
    assert float(table["vda"]["ndcg"]) >= 30
