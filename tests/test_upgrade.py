"""A project that the release ac85c3f made and ran. stored/README.md says how."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from mlflow import MlflowClient

import vda as package
from vda.pipeline.code import PACKAGE
from vda.project.presets import preset_params
from vda.settings.loading import load_settings, read_yaml

from helpers import assert_refused, edit_params, jobs_run, rows, run_in_process, sh

RESULTS = (
    "data/models",
    "data/regions",
    "data/scores",
    "data/scenes",
    "reports",
    "mlruns",
    "models",
)
STEP = "Run `vda init .`"


@pytest.fixture
def old(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "stored/ac85c3f.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    monkeypatch.chdir(project := tmp_path / "project")
    sh(project, "git", "init")
    (project / "src/vda").symlink_to(PACKAGE)
    return project


def results():
    files = [Path("mlflow.db"), *(path for name in RESULTS for path in Path(name).rglob("*"))]
    ours = ("README.md", ".written")
    return {p: p.read_bytes() for p in files if p.is_file() and not any(n in str(p) for n in ours)}


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_without_the_step_it_loses_nothing_and_is_told_the_step(old, vda):
    before = results()
    sh(old, "snakemake", "--cores", 1, status=1)
    assert STEP in sh(old, "dvc", "repro", status=255)
    assert_refused(vda("transfer", "vda"), STEP)
    assert_refused(vda("recipes"), STEP)
    Path("ask.csv").write_text(
        "image,question\ndata/scenes/images/train2014/COCO_train2014_000000000001.png,what\n"
    )
    status, _, said = vda("predict", "ask.csv")
    assert (status, STEP in said) == (0, True)
    changed = {path for path, content in before.items() if results().get(path) != content}
    assert changed <= {Path("data/scenes/receipt.json")}  # DVC had the scenes made again


def test_the_step_keeps_the_results_and_what_was_edited(old, vda):
    edited = ["Snakefile", "dvc.yaml", "workflow/rules/data.smk", "profiles/slurm/config.yaml"]
    for name in edited:
        Path(name).write_text(f"{Path(name).read_text()}# mine\n")
    Path("workflow/rules/mine.smk").touch()
    before, settings = results(), load_settings()
    status, said, _ = vda("init", ".")
    assert (status, results()) == (0, before)
    assert "Region stores kept: 2" in said
    assert "Trained models kept: 6" in said
    assert "trains them again" in said

    kept = {
        p.relative_to("before-upgrade-1").as_posix()
        for p in Path("before-upgrade-1").rglob("*")
        if p.is_file()
    }
    assert kept == {".dvcignore", "params.yaml", *edited[:3]}
    assert all("# mine" in Path("before-upgrade-1", name).read_text() for name in edited[:3])
    assert "# mine" in Path(edited[3]).read_text()
    assert [path.name for path in Path("workflow/rules").iterdir()] == ["mine.smk"]
    assert not Path("src").exists()

    assert "# Fewer, to keep this small." in Path("params.yaml").read_text()
    assert "pretrain.patience: not set -> 2" in said
    now = load_settings()
    assert (now.sweep, now.scenes, now.model) == (settings.sweep, settings.scenes, settings.model)

    state = everything()
    assert len(vda("init", ".")[1].splitlines()) == 1
    assert everything() == state


def test_the_kept_models_give_the_same_scores(old, vda):
    vda("init", ".")
    assert vda("companions")[0] == 0
    assert_refused(vda("report", "table2"), "lacks the newer scores. Run `vda evaluate dialog lf")
    for kind in "words", "turns":
        assert_refused(vda("evaluate", "dialog", "lf"), f"newer noise. Run `vda noise {kind}`")
        assert vda("noise", kind)[0] == 0
    commands = {f"dialog/{m}": ["dialog", m] for m in ("vda", "vda-plus", "lf", "lf-gen")}
    commands["vqa/cp/updn"] = ["vqa", "updn", "--split", "cp"]
    commands["vqa/cp/vda-0.5"] = ["vqa", "vda", "--gamma", 0.5, "--split", "cp"]
    for run, command in commands.items():
        path = Path(f"data/scores/{run}/seed0/scores.json")
        before = json.loads(path.read_text())
        assert vda("evaluate", *command)[0] == 0
        after = json.loads(path.read_text())
        for found, stored in [(after[k], before[k]) for k in ("clean", "noisy") if k in before] or [
            (after, before)
        ]:
            # Another processor's rounding may swap two candidates that all but tie.
            assert {key: found[key] for key in stored} == pytest.approx(stored, abs=0.05)
        assert (
            package.load(f"data/models/{run}/seed0")
            .ask(next(old.glob("data/scenes/images/*/*")), "what")
            .scores
        )
    client = MlflowClient(f"sqlite:///{old}/mlflow.db")
    runs = client.search_runs([found.experiment_id for found in client.search_experiments()])
    assert len(runs) == len(commands)  # the stored runs, and no second one of any
    assert all(client.list_artifacts(run.info.run_id) for run in runs)


def test_afterwards_both_runners_work_and_the_guard_holds(old, vda):
    Path("data/models/dialog/lf/seed0/receipt.json").unlink()  # as after a crash
    (note := Path("data/corpus/notes.txt")).write_text("mine")
    (table := Path("reports/table2.csv")).write_text("mine")
    vda("init", ".")
    for mine in note, table:
        assert_refused(vda("recipes"), f"{mine}, which the pipeline did not write")
        mine.unlink()
    assert "data/corpus" in jobs_run(sh(old, "dvc", "repro", "tokenize"))
    assert "vda transfer lf " in sh(old, "snakemake", "--cores", 1, "--dry-run", "--printshellcmds")
    run_in_process(vda)
    assert rows(old, "table2.csv")[-1]["model"] == "prior"


def test_a_checkout_that_git_has_updated_is_told_the_step_too(old, vda):
    vda("init", "../new")
    shutil.rmtree("workflow/rules")
    for name in ("Snakefile", "dvc.yaml"):
        shutil.copy(f"../new/{name}", name)
    assert STEP in sh(old, "snakemake", "--cores", 1, status=2)
    settings = load_settings()
    assert "trains them again" in vda("init", ".")[1]
    assert (load_settings(), vda("recipes")[0]) == (settings, 0)


@pytest.mark.parametrize("preset", ["demo", "tiny", "small", "paper"])
def test_a_presets_values_follow_the_preset(old, vda, preset):
    shutil.copy(f"../{preset}.yaml", "params.yaml")
    assert f"of the preset {preset}" in vda("init", ".")[1]
    found, new = read_yaml(Path("params.yaml")), preset_params(preset)
    found["model"]["overrides"] = {k: v for k, v in found["model"]["overrides"].items() if v}
    for section in ("model", "pretrain", "transfer", "dense", "writing"):
        assert found[section] == new[section]


def test_a_value_of_the_users_stays_and_nothing_takes_its_place(old, vda):
    shutil.copy("../paper.yaml", "params.yaml")
    edit_params(old, {"transfer.kl_weight": 0.3, "pretrain.learning_rate": 0.02})
    said, settings = vda("init", ".")[1], load_settings()
    assert "transfer.negatives: null -> 24" in said
    assert settings.transfer.kl_weight == 0.3
    assert settings.offered_to("vda", "vqa")["learning_rate"] == 0.02


def test_where_the_preset_is_unclear_every_value_stays(old, vda):
    shutil.copy("../small.yaml", "params.yaml")
    edit_params(old, {"model": read_yaml(Path("../paper.yaml"))["model"]})
    before = load_settings()
    assert "resembles no one preset" in vda("init", ".")[1]
    assert load_settings() == before
