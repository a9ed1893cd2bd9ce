"""vda in an environment of its own, outside the checkout."""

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


def table2(scripts, source, folder, *options, changes=None):
    def run(at, command, *arguments):
        path = f"{scripts}{os.pathsep}{ENVIRONMENT['PATH']}"
        return sh(at, scripts / command, *arguments, PATH=path, PYTHONPATH="")

    run(folder, "pip", "uninstall", "--yes", "vda")
    run(folder, "pip", "install", "--no-compile", source)
    assert run(folder, "python", "-c", "import vda; print(vda.__file__)").startswith(
        str(scripts.parent)
    )
    run(folder, "vda", "init", "P", *options)
    edit_params(folder / "P", changes or {})
    run(folder / "P", "snakemake", "--cores", 8, "reports/table2.csv")
    return {row["model"]: row for row in rows(folder / "P", "table2.csv")}


def test_the_scenes_from_a_wheel(scripts, tmp_path):
    sh(CHECKOUT, sys.executable, "-m", "build", "--outdir", tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    assert [*table2(scripts, wheel, tmp_path, "--preset", "tiny")] == ["vda-soft", "vda", "prior"]


def test_real_dialogs_from_a_git_url(scripts, real_data, tmp_path):
    """This installs the last commit, without any change made since."""
    changes = {"sweep.from_scratch": ["lf"], "sweep.transferred": [], "transfer.epochs": 1}
    options = "--data", real_data / "text-only"
    table = table2(scripts, f"git+{CHECKOUT.as_uri()}", tmp_path, *options, changes=changes)
    assert float(table["lf"]["mrr"]) > float(table["prior"]["mrr"]) > 25
