"""The table of what runs again, in docs/reference/pipeline.md, under Snakemake and DVC.

A fresh clone, and changes to a user's own data, are in test_runners.py.
"""

import re

import pytest

from vda.pipeline.receipts import stale_jobs
from vda.pipeline.table import planned
from vda.settings.loading import load_settings

from helpers import copy_package, copy_project, edit_params, jobs_run, rewrite, rows, sh, tables

MINE = """
from helper import OFFSET

from vda.nn import HistoryAttention

class Mine(HistoryAttention):
    def forward(self, query, keys, visible):
        return ((query[:, :, None] * keys).sum(dim=-1) + OFFSET).sigmoid()
"""
PAGE = {"reports/index.html"}
OF_ALL = PAGE | {"reports/claims.csv", "reports/categories.csv", "reports/mistakes.html"}
VQA_REPORTS = OF_ALL | {"reports/table1.csv", "reports/figures/gamma.png"}
DIALOG_REPORTS = OF_ALL | {"reports/table3.csv"}
# Without the table of histories, a dialog model no longer writes the answers for it.
RESCORED = {f"data/scores/dialog/{model}/seed0" for model in ("vda", "vda-soft")}
LONG_UNDER_DVC = pytest.mark.parametrize(
    "project", ["snakemake", pytest.param("dvc", marks=pytest.mark.long)], indirect=True
)


def jobs_of(*runs):
    return {f"data/{kind}/{run}" for kind in ("models", "scores") for run in runs}


class Project:
    """A finished one, with a copy of the package to edit."""

    def __init__(self, finished, runner, folder):
        self.root, self.package = copy_project(finished, folder), copy_package(folder)
        self.runner = runner
        fewer = {"stages.splits": ["cp"], "stages.dialog_tables": ["table3"]}
        self.fewer = fewer | {"stages.vqa_figures": ["gamma"], "stages.dialog_figures": []}

    def sh(self, *command):
        return sh(self.root, *command, PYTHONPATH=str(self.package.parent))

    def rerun(self, changes=None, *targets):
        edit_params(self.root, self.fewer | (changes or {}))
        if self.runner == "dvc":
            return jobs_run(self.sh("dvc", "repro", *targets))
        command = "snakemake", "--cores", 8, "--printshellcmds", *targets
        foreseen, said = self.sh(*command, "--dry-run"), self.sh(*command)
        listed, run = (
            sorted(re.findall(r"vda (.+) 2>&1 \| tee", text)) for text in (foreseen, said)
        )
        assert listed == run
        assert len(run) == len(jobs_run(said)) + said.count("is up to date, since")
        return jobs_run(said)


@pytest.fixture(params=["snakemake", "dvc"])
def project(request, tmp_path):
    return Project(request.getfixturevalue(f"by_{request.param}"), request.param, tmp_path)


@LONG_UNDER_DVC
def test_after_a_change_of_settings(project):
    changes = {"model.overrides.updn": {"learning_rate": 0.01}}
    assert (
        project.rerun(changes)
        == jobs_of("vqa/cp/updn/seed0") | VQA_REPORTS | RESCORED | DIALOG_REPORTS
    )

    unread = {"model.overrides.lf": {"width": 8}, "model.overrides.rubi": {"learning_rate": 0.1}}
    assert project.rerun(unread | {"resume.seconds": 5}) == PAGE  # which shows the settings

    noise = {"data/noise/words", "data/noise/turns"}
    assert project.rerun({"noise.amounts": [2, 5]}) == noise | RESCORED | DIALOG_REPORTS

    more = {"sweep.gammas": [0.5, 0.3], "sweep.seeds": [0, 1], "sweep.vqa_models": ["prior"]}
    new = [f"vqa/cp/{model}/seed{seed}" for model in ("vda-0.3", "prior") for seed in (0, 1)]
    new += ["vqa/cp/vda-0.5/seed1", "dialog/vda/seed1"]
    rerun = project.rerun(more | {"sweep.transferred": ["vda"]})
    assert rerun == jobs_of(*new) | VQA_REPORTS | DIALOG_REPORTS
    assert [row["gamma"] for row in rows(project.root, "table1.csv")] == ["", "0.5", "0.3", ""]

    targets = {"dvc": ["extract", "tokenize"]}.get(project.runner) or [
        f"data/{folder}/receipt.json" for folder in ("regions/0", "regions/1", "corpus")
    ]
    rerun = project.rerun({"scenes.questions_per_image": 9}, *targets)
    assert rerun - {"data/pictures"} == {"data/scenes", "data/corpus"}  # DVC lists them again


def test_after_a_change_of_code(project):
    (project.root / "models/mine.py").write_text(MINE)
    (helper := project.root / "models/helper.py").write_text("OFFSET = 0\n")
    mine = jobs_of("dialog/mine/seed0")
    rerun = project.rerun({"sweep.transferred": ["vda-soft", "vda", "mine"]})
    assert rerun == mine | RESCORED | DIALOG_REPORTS | VQA_REPORTS  # table 1 has lost a split

    for path in helper, *project.package.rglob("*.py"):
        reworded = re.sub(r'(?m)^( *)"""(?=[A-Z])', r'\1"""Reworded. ', path.read_text())
        path.write_text(f"# A comment.\n{reworded}")
    rewrite(project.root / "params.yaml", "version: 1", "version: 1  # a comment")
    assert project.rerun() == set()

    before = rows(project.root, "table3.csv")
    rewrite(helper, "0", "3")
    assert project.rerun() == mine | DIALOG_REPORTS
    after = rows(project.root, "table3.csv")
    assert [new["model"] for new, old in zip(after, before, strict=True) if new != old] == ["mine"]

    rewrite(project.package / "models/dialog/vda.py", "weight=0", "weight=0.0")
    assert project.rerun() == jobs_of("dialog/vda/seed0")  # whose scores come out the same

    rewrite(project.package / "reports/trends.py", 'marker="o"', 'marker="s"')
    assert project.rerun() == {"reports/figures/gamma.png"} | PAGE


@LONG_UNDER_DVC
def test_after_a_change_to_a_reader(project):
    before, reader = tables(project.root), project.package / "datasets/records.py"
    project.fewer = {}
    rewrite(reader, "Put the file there", "Put it there")
    assert project.rerun() == set()

    rewrite(reader, "MAX_BYTES = 2 *", "MAX_BYTES = 3 *")
    rerun = {name.split("/")[1] for name in project.rerun()}
    assert "corpus" in rerun
    assert not rerun & {"regions", "models", "scores"}
    assert tables(project.root) == before


@pytest.mark.parametrize(
    ("changes", "trained"),
    [
        ({"transfer.p_max": 0.9}, {"dialog/vda"}),
        ({"pretrain.beta": 0.5, "model.layers": 2}, {"vqa/vda", "dialog/vda", "dialog/vda-soft"}),
        ({"model.fine_tune_rate": 0.1, "regions.python": "other", "decoding.beam": 2}, set()),
    ],
)
def test_a_model_depends_on_the_settings_that_it_reads(
    by_snakemake, tmp_path, monkeypatch, changes, trained
):
    monkeypatch.chdir(project := copy_project(by_snakemake, tmp_path))
    edit_params(project, changes)
    stale = stale_jobs(planned(load_settings()))
    assert {f"{job.run.task}/{job.run.model}" for job in stale if job.stage.trains} == trained
