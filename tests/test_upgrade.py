"""Projects that earlier releases made and ran. stored/README.md says how."""

import json
import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

import vda as package
from vda.data.questions import Questions
from vda.pipeline.code import PACKAGE
from vda.pipeline.model_checks import check_models
from vda.pipeline.table import planned
from vda.project.keep import _was_redesigned
from vda.runs import Run
from vda.settings.loading import load_settings
from vda.training.model_folder import load_card

from helpers import assert_refused, edit_params, jobs_run, rows, run_in_process, sh

STEP = "Run `vda init .`"
BOTH = pytest.mark.parametrize("release", ["ac85c3f", "4318d6d"])


@pytest.fixture
def release():
    return "ac85c3f"


@pytest.fixture
def old(release, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / f"stored/{release}.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    monkeypatch.chdir(project := tmp_path / "project")
    sh(project, "git", "init")
    if release == "ac85c3f":
        (project / "src/vda").symlink_to(PACKAGE)
    return project


def results(names=("data/models", "data/regions", "data/scores", "reports", "mlruns", "models")):
    files = [path for name in names for path in Path(name).rglob("*") if path.is_file()]
    ours = ("README.md", ".written", "receipt.json")
    return {p: p.read_bytes() for p in files if not any(name in str(p) for name in ours)}


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def scores():
    found = {p: json.loads(p.read_text()) for p in Path("data/scores").rglob("scores.json")}
    return {
        (path, part, key): value
        for path, of in found.items()
        for part in [name for name in ("clean", "noisy") if name in of] or [None]
        for key, value in (of[part] if part else of).items()
    }


@BOTH
def test_without_the_step_it_loses_nothing_and_is_told_the_step(old, release, vda):
    before = results()
    sh(old, "snakemake", "--cores", 1, status=1 if release == "ac85c3f" else 2)
    assert STEP in sh(old, "dvc", "repro", status=255)
    for command in "transfer vda", "recipes", "keep":
        assert_refused(vda(*command.split()), STEP)
    shutil.copy(next(Path("mlruns").rglob("*.png")), "a.png")
    Path("ask.csv").write_text("image,question\na.png,what\n")
    assert vda("predict", "ask.csv")[0] == 0
    assert results() == before


def test_the_step_keeps_the_results_the_settings_and_what_was_edited(old, vda):
    edited = ["Snakefile", "dvc.yaml", "workflow/rules/data.smk", "profiles/slurm/config.yaml"]
    for name in edited:
        Path(name).write_text(f"{Path(name).read_text()}# mine\n")
    Path("workflow/rules/mine.smk").touch()
    before, settings = results(), load_settings()
    status, said, _ = vda("init", ".")
    assert (status, results(), load_settings()) == (0, before, settings)
    assert all(text in said for text in ("6 trained models and 2 feature files", "`vda keep`"))
    assert "nearest preset, tiny" in said
    assert "pretrain.patience: null, where it has 2" in said

    copies = (path for path in Path("before-upgrade-1").rglob("*") if path.is_file())
    kept = {path.relative_to("before-upgrade-1").as_posix() for path in copies}
    assert kept == {".dvcignore", "params.yaml", *edited[:3]}
    assert all("# mine" in Path("before-upgrade-1", name).read_text() for name in edited[:3])
    assert "# mine" in Path(edited[3]).read_text()
    assert [path.name for path in Path("workflow/rules").iterdir()] == ["mine.smk"]
    assert not Path("src").exists()
    assert "# Fewer, to keep this small." in Path("params.yaml").read_text()

    state = everything()
    assert vda("init", ".")[0] == 0
    assert everything() == state


@pytest.mark.parametrize(
    ("release", "runner"), [("ac85c3f", "snakemake --cores 2"), ("4318d6d", "dvc repro")]
)
def test_the_kept_models_give_their_old_scores(old, release, runner, vda):
    trained, before = results(["data/models", "data/regions"]), scores()
    models = [path.parent for path in Path("data/models").rglob("model.json")]
    assert "`vda keep`" in vda("init", ".")[1]
    assert_refused(vda("report", "table1"), "out of date")
    assert f"Trained models kept: {len(models)}," in vda("keep")[1]
    rerun = {name.split("/")[1] for name in jobs_run(sh(old, *runner.split()))}
    assert "scores" in rerun
    assert not rerun & {"models", "regions", "corpus", "splits", "detectors", "scenes"}
    assert results(["data/models", "data/regions"]) == trained
    # Another processor's rounding may swap two candidates that all but tie.
    assert {key: scores()[key] for key in before} == pytest.approx(before, abs=0.05)
    assert f"trained by vda {release}" in Path("reports/index.html").read_text()
    assert vda("status")[0] == 0
    for folder in models:
        assert package.load(folder).ask(next(old.glob("data/scenes/images/*/*")), "what").scores
    client = MlflowClient(f"sqlite:///{old}/mlflow.db")
    runs = client.search_runs([found.experiment_id for found in client.search_experiments()])
    assert len(runs) == len(models)  # the stored runs, and no second one of any
    assert all(client.list_artifacts(run.info.run_id) for run in runs)


@BOTH
@pytest.mark.parametrize("change", ["setting", "override", "argument", "data"])
def test_a_model_is_not_kept_if_more_than_vda_has_changed(old, release, vda, change):
    if change == "data":
        edit_params(old, {"stages.generate": []})
        path = Path("data/scenes/visdial/visdial_1.0_train.json")
        path.write_text(path.read_text().replace("what color", "what colour"))
    else:
        changes = {
            "setting": {"transfer.epochs": 9},
            "override": {"model.overrides.vda": {"draws": 3}},
        }
        edit_params(old, changes.get(change, {"model.overrides.vda": {"history": False}}))
    Path("dvc.lock").unlink()
    vda("init", ".")
    said = vda("keep")[1]
    assert "data/models/dialog/vda/seed0 is not kept" in said
    # Each model of ac85c3f depended on every override.
    reaches_all = change == "data" or (release == "ac85c3f" and change != "setting")
    assert ("updn/seed0 is not kept" in said) == reaches_all


@BOTH
def test_listing_the_pictures_again_keeps_the_regions(old, vda):
    Path("dvc.lock").unlink()
    assert [vda(*command.split())[0] for command in ("init .", "keep", "index")] == [0, 0, 0]
    assert "extract" not in vda("status")[1]


def test_a_sweep_of_blind_rows_keeps_the_regions(old, vda):
    Path("dvc.lock").unlink()
    assert (vda("init", ".")[0], vda("keep")[0]) == (0, 0)
    changes = {f"sweep.{key}": [] for key in ("gammas", "from_scratch", "transferred")}
    changes |= {f"stages.{key}": [] for key in ("vqa_figures", "dialog_tables", "claims")}
    edit_params(old, changes | {"sweep.vqa_models": ["question-only"]})
    listed = vda("status")[1]
    assert ("question-only" in listed, "extract" in listed) == (True, False)


def test_a_kept_corpus_says_which_pictures_the_dialogs_report(old, vda):
    vda("init", ".")
    questions = Questions.load(Path("data/corpus/questions"))
    assert (questions.in_dialog_test == ~questions.in_train_file).all()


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
    assert "`vda keep`" in vda("init", ".")[1]
    assert vda("recipes")[0] == 0


@pytest.mark.parametrize("preset", ["demo", "tiny", "small", "paper"])
def test_every_setting_stays_and_its_nearest_preset_is_named(old, vda, preset):
    shutil.copy(f"../{preset}.yaml", "params.yaml")
    before = load_settings()
    assert f"nearest preset, {preset}" in vda("init", ".")[1]
    assert load_settings() == before


def test_the_earlier_vqa_model_vda_plus_lives_on_as_vda_ssl(old, vda):
    """Its weights had the shapes of vda's, so a stored vda can stand in for one."""
    folder = Path(shutil.copytree("data/models/vqa/cp/vda-0.5/seed0", "mine"))
    (folder / "receipt.json").unlink()
    card = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(card | {"model": "vda-plus"}))
    assert load_card(folder).model == "vda-ssl"
    assert package.load(folder).ask(next(old.glob("data/scenes/images/*/*")), "what").scores

    assert _was_redesigned(SimpleNamespace(run=Run.at("vqa/cp/vda-plus/seed0"), folder=folder))
    assert not _was_redesigned(SimpleNamespace(run=Run.at("vqa/cp/vda-ssl/seed0"), folder=folder))

    changes = {"sweep.vqa_models": ["updn", "vda-plus"], "transfer.from": "cp/vda-plus"}
    own = {"penalty": 0.75, "echo": True, "learning_rate": 0.01}
    edit_params(old, changes | {"model.overrides": {"vda-plus": own}})
    assert "they now name it vda-ssl" in vda("init", ".")[1]
    check_models(planned(settings := load_settings()))
    assert (settings.sweep.vqa_models[1], settings.transfer.checkpoint) == ("vda-ssl", "cp/vda-ssl")
    assert settings.model.overrides == {
        "vda-plus": {"echo": True, "learning_rate": 0.01},
        "vda-ssl": {"penalty": 0.75, "learning_rate": 0.01},
    }
