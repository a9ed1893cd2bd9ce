"""No stale number, no lost work and no needless job, in a small project of questions."""

import json
import re
import subprocess
import time
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest
import torch

from vda.pipeline.receipts import is_current
from vda.pipeline.table import planned
from vda.pipeline.weights import model_files
from vda.settings.loading import load_settings
from vda.versions import VERSION

from helpers import (
    CHECKOUT,
    ENVIRONMENT,
    assert_refused,
    copy_project,
    edit_params,
    jobs_run,
    rewrite,
    rows,
    run_in_process,
    sh,
)
from test_guard import NOT_OURS, write_data

RUNNERS = pytest.mark.parametrize(
    "runner", ["snakemake --cores 1", pytest.param("dvc repro", marks=pytest.mark.long)]
)
MINE = """
import json, os, time
from pathlib import Path

import torch

from vda.nn import VqaModel

SEEN_ON_IMPORT = os.environ.get("CUDA_VISIBLE_DEVICES")


class Mine(VqaModel):
    asks_for, generative = ("strings",), True

    def write_answers(self, batch):
        if command := os.environ.get("MEANWHILE"):
            exec(command)
        return [json.loads(Path("inputs/answer.json").read_text())] * len(batch.question.strings)
"""
SCORED = "data/scores/vqa/v2/mine/seed0"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Its two rows need no training, and read no regions."""
    project = (base := tmp_path_factory.mktemp("promises")) / "p"
    sh(base, "vda", "init", project, "--data", write_data(project / "inputs/root"))
    (project / "models/mine.py").write_text(MINE)
    (project / "inputs/answer.json").write_text('"yes"')
    changes = {"sweep.gammas": [], "sweep.vqa_models": ["prior", "mine"], "stages.shards": [0]}
    changes |= {"data.root": "inputs/root", "regions.weights": "inputs/no-such-detector"}
    edit_params(
        project,
        changes | {"stages.vqa_figures": [], "pretrain.epochs": 1, "pretrain.min_steps": 1},
    )
    sh(project, "snakemake", "--cores", 2)
    sh(project, "dvc", "commit", "--force")
    return project


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(copy := copy_project(finished, tmp_path))
    return copy


def test_nothing_is_extracted_if_no_row_reads_regions(finished):
    assert not list(finished.glob("data/regions/*/regions.h5"))


def test_stale_scores_are_neither_compared_nor_reported(project, vda):
    assert (vda("compare", "mine", "prior")[0], vda("status")[0]) == (0, 0)
    rewrite("inputs/root/vqa/train.csv", ",yes", ",maybe")
    truth = ["--annotations", "inputs/root/vqa/train.csv"]
    for command in (
        ["compare", "mine", "prior"],
        ["compare", "mine", "prior", *truth],
        ["report", "table1"],
        ["report", "index"],
    ):
        assert_refused(vda(*command), "Run `snakemake --cores 8` or `dvc repro`")
    status, listed, _ = vda("status")
    assert (status, "vda tokenize" in listed) == (1, True)


@RUNNERS
def test_a_run_keeps_its_settings_and_a_report_that_is_edited_meanwhile(project, runner):
    edit = "p = Path('params.yaml'); p.write_text(p.read_text().replace(': anls', ': any'))"
    edit_params(project, {"scoring.metric": "anls"})
    sh(project, *runner.split(), MEANWHILE=edit)
    assert load_settings().scoring.metric == "any"
    assert {
        row["rule"] for row in rows(project, "categories.csv") + rows(project, "table1.csv")
    } == {"anls"}

    edit = "Path('reports/table1.csv').write_text('mine')"
    said = sh(project, *runner.split(), MEANWHILE=edit, status=255 if "dvc" in runner else 1)
    assert (NOT_OURS in said, Path("reports/table1.csv").read_text()) == (True, "mine")


@RUNNERS
def test_a_file_that_a_model_opens_counts(project, runner):
    def score():
        return float(
            next(r for r in rows(project, "table1.csv") if r["model"] == "mine")["v2_overall"]
        )

    before = score()
    Path("inputs/answer.json").write_text('"no"')
    assert {job for job in jobs_run(sh(project, *runner.split())) if "scores" in job} == {SCORED}
    assert score() == 100 - before
    assert jobs_run(sh(project, *runner.split())) == set()


@pytest.mark.parametrize("change", ["edited meanwhile", "deleted"])
def test_so_does_a_file_that_changes_while_it_is_used(project, vda, monkeypatch, change):
    Path("inputs/more.txt").write_text("0")
    once = "Path('inputs/more.txt').read_text(); os.system('echo 22 > inputs/more.txt')"
    monkeypatch.setenv("MEANWHILE", once if change != "deleted" else once.partition(";")[0])
    assert vda("evaluate", "vqa", "mine", "--split", "v2")[0] == 0
    if change == "deleted":
        assert vda("status")[0] == 0
        Path("inputs/more.txt").unlink()
    assert "evaluate vqa mine" in vda("status")[1]


def test_an_unreachable_encoder_hides_no_change_of_a_declared_file(project, vda):
    declared = '    depends_on = ("inputs/list.txt",)\n'
    declared += "    def __init__(self, text_encoder): super().__init__()\n    def write"
    rewrite("models/mine.py", "    def write", declared)
    Path("inputs/list.txt").write_text("a")
    Path("inputs/encoder").mkdir()  # which holds no weights
    edit_params(project, {"model.overrides": {"mine": {"text_encoder": "inputs/encoder"}}})
    assert vda("pretrain", "mine", "--split", "v2")[0] == 0
    for text, expected in ("a", True), ("b", False):
        Path("inputs/list.txt").write_text(text)
        plan = planned(load_settings())
        assert is_current(plan, plan.job("data/models/vqa/v2/mine/seed0")) == expected


def test_a_hub_models_processor_counts(monkeypatch):
    monkeypatch.setattr("vda.pipeline.weights.reach_hub", lambda name: None)
    monkeypatch.setattr("vda.pipeline.weights._download", lambda name, file, *_: [Path("c", file)])
    assert Path("c/preprocessor_config.json") in model_files("some/model")


def test_the_report_of_a_stage_that_is_switched_off_is_set_aside(project, vda):
    page = Path("reports/index.html").read_bytes()
    edit_params(project, {"stages.pages": []})
    assert "reports/outdated/index.html" in vda("recipes")[2]
    assert {path.name for path in Path("reports").glob("*.*")} == {
        ".written",
        "README.md",
        "table1.csv",
    }
    assert Path("reports/outdated/index.html").read_bytes() == page


def test_versions_are_recorded_and_rerun_nothing(project, vda):
    receipt = json.loads((path := Path(SCORED, "receipt.json")).read_text())
    assert receipt["versions"]["torch"] == version("torch")
    assert f"torch {receipt['versions']['torch']}" in Path("reports/index.html").read_text()
    path.write_text(json.dumps(receipt | {"versions": {"vda": "0", "torch": "0"}}))
    assert vda("status")[0] == 0
    assert vda("--version")[1].startswith(f"vda {VERSION}")


def test_a_failed_job_leaves_its_report_and_its_guard(project, vda, monkeypatch):
    def fail(exports):
        exports[0].write_text("half")
        raise OSError("the disk is full")

    before = (table := Path("reports/table1.csv")).read_text()
    with monkeypatch.context() as patch:
        patch.setattr("vda.stages.vqa_table.run", fail)
        assert (vda("report", "table1")[0], table.read_text()) == (1, before)
    table.write_text("mine")
    assert_refused(vda("report", "table1"), NOT_OURS)


@RUNNERS
def test_a_job_ends_with_its_runner(project, runner):
    rewrite("models/mine.py", "import torch", "import torch as other")
    waits = (
        "Path('pid.new').write_text(str(os.getpid())); os.rename('pid.new', 'pid'); time.sleep(300)"
    )
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(runner.split(), env=ENVIRONMENT | {"MEANWHILE": waits}, **quiet) as run:
        while not Path("pid").exists():
            assert run.poll() is None
            time.sleep(0.1)
        job = psutil.Process(int(Path("pid").read_text()))
        run.kill()
    _, alive = psutil.wait_procs([job], timeout=20)
    survivors = [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    for process in survivors:
        process.kill()
    assert not survivors


def test_the_jobs_of_this_run_are_counted_and_spared_ones_are_not(project):
    rewrite("inputs/root/vqa/train.csv", ",yes", ",maybe")
    said = sh(project, "snakemake", "--cores", 1, "data/splits/v2/receipt.json")
    assert re.findall(r"(\d+ of \d+) jobs done", said) == ["1 of 2", "2 of 2"]


def test_a_forced_job_runs(project):
    said = sh(project, "snakemake", "--cores", 1, "--force", "reports/table1.csv")
    assert jobs_run(said) == {"reports/table1.csv"}


def test_a_model_is_imported_after_its_gpu_is_chosen(project, vda, monkeypatch):
    rewrite("models/mine.py", "\nclass Mine", "assert SEEN_ON_IMPORT == '7'\n\nclass Mine")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("vda.stages.pretrain.run", lambda out: (out / "ran").touch())
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7,8")
    status, _, said = vda("pretrain", "mine", "--split", "v2")
    assert status == 0, said


def test_a_change_of_vda_alone_can_be_kept(project, vda):
    for name in "prior", "mine":  # as if other code had trained them
        path = Path(f"data/models/vqa/v2/{name}/seed0/receipt.json")
        receipt = json.loads(path.read_text())
        receipt["recipe"]["code"], receipt["versions"]["vda"] = "other", "0.1.9"
        path.write_text(json.dumps(receipt))
    rewrite("models/mine.py", "import torch", "import torch as other")
    said = vda("keep")[1]
    assert ("models kept: 1" in said, "mine/seed0 is not kept" in said) == (True, True)
    assert "wrote data/models/vqa/v2/prior" not in run_in_process(vda)
    assert (
        "by vda 0.1.9, and kept when its code changed: vqa/v2/prior."
        in Path("reports/index.html").read_text()
    )


def test_the_rules_need_no_bash_newer_than_a_macs():
    assert not re.search(r"\|&|&>>", (CHECKOUT / "src/vda/pipeline/rules.smk").read_text())
