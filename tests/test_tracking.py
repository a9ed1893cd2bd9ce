import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from mlflow import MlflowClient

from helpers import copy_project, edit_params, rows, sh

NAMES = [f"{split}/{model}/seed0" for split in ("cp", "v2") for model in ("updn", "vda-0.5")]
NAMES += ["vda-soft/seed0", "vda/seed0"]


def runs_in(store):
    client = MlflowClient(f"sqlite:///{store}")
    runs = client.search_runs(
        [experiment.experiment_id for experiment in client.search_experiments()]
    )
    return client, sorted(runs, key=lambda run: run.info.run_name)


def test_each_trained_model_has_one_run_with_all_that_is_known_of_it(by_snakemake, monkeypatch):
    monkeypatch.chdir(by_snakemake)
    client, runs = runs_in(by_snakemake / "mlflow.db")
    assert [(run.info.run_name, run.info.status) for run in runs] == [
        (n, "FINISHED") for n in NAMES
    ]
    pretrained, dialog = runs[1], runs[5]
    identity = {"model": "vda", "gamma": "0.5", "split": "cp", "seed": "0", "data": "tiny-scenes"}
    assert pretrained.data.tags.items() > identity.items()
    assert pretrained.data.params["pretrain.epochs"] == "2"
    assert {a.path for a in client.list_artifacts(pretrained.info.run_id)} == {
        "curves.png",
        "tsne.png",
    }
    assert dialog.data.tags["pretraining_run"] == pretrained.info.run_id
    for term in ("answer", "answer_under_prior", "kl", "club", "reconstruction", "style_answer"):
        steps = [
            point.step for point in client.get_metric_history(dialog.info.run_id, f"loss/{term}")
        ]
        assert len(set(steps)) == len(steps) > 2
    for history, table in ("clean", "table2.csv"), ("noisy", "table3.csv"):
        reported = float(rows(by_snakemake, table)[1]["mrr"])
        assert dialog.data.metrics[f"test/{history}/mrr"] == pytest.approx(reported, abs=0.006)


def test_runs_that_never_ran_here_are_entered_once(by_snakemake, tmp_path):
    project, store = copy_project(by_snakemake, tmp_path), tmp_path / "elsewhere.db"
    for _ in range(2):
        sh(project, "vda", "track", MLFLOW_TRACKING_URI=f"sqlite:///{store}")
    (client, entered), (_, original) = runs_in(store), runs_in(by_snakemake / "mlflow.db")
    assert [run.data.metrics for run in entered] == [run.data.metrics for run in original]
    assert len(client.get_metric_history(entered[0].info.run_id, "test/overall")) == 1


def test_changed_settings_start_a_new_run_and_the_same_ones_do_not(by_snakemake, tmp_path):
    project, command = (
        copy_project(by_snakemake, tmp_path),
        ("vda", "pretrain", "updn", "--split", "v2"),
    )
    sh(project, *command)
    edit_params(project, {"pretrain.epochs": 1})
    sh(project, *command)
    assert len(runs_in(project / "mlflow.db")[1]) == len(NAMES) + 1


def test_a_tracking_failure_costs_no_result(by_snakemake, tmp_path):
    project = copy_project(by_snakemake, tmp_path)
    output = sh(project, "vda", "transfer", "vda", MLFLOW_TRACKING_URI="nonsense://store")
    assert output.count("warning: MLflow failed") == 1
    assert "Nothing to be done" in sh(project, "snakemake", "--cores", 1)


@pytest.mark.parametrize("earlier", [False, True])
def test_figures_move_with_their_project(by_snakemake, tmp_path, monkeypatch, earlier):
    project, gone = copy_project(by_snakemake, tmp_path), tmp_path / "gone"
    monkeypatch.chdir(project)
    if earlier:  # the paths were absolute
        with closing(sqlite3.connect("mlflow.db")) as store, store:
            for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
                store.execute(f"UPDATE {table} SET {column} = ? || {column}", [f"{gone}/"])
        sh(project, "vda", "track")
    client, runs = runs_in(project / "mlflow.db")
    for run in runs:
        figure = Path(run.info.artifact_uri, "curves.png")
        assert (figure.resolve().is_relative_to(project), figure.exists()) == (True, True)
    assert len(client.list_artifacts(runs[1].info.run_id)) == 2

    shutil.rmtree("mlruns")
    client.delete_run(runs[2].info.run_id)
    sh(project, "vda", "evaluate", "vqa", "updn", "--split", "v2")
    assert (len(list(project.glob("mlruns/*/*/artifacts/curves.png"))), gone.exists()) == (1, False)


def test_a_deleted_experiment_is_made_anew(by_snakemake, tmp_path):
    project = copy_project(by_snakemake, tmp_path)
    client, _ = runs_in(project / "mlflow.db")
    for _ in range(2):
        client.delete_experiment(client.get_experiment_by_name("vqa").experiment_id)
        assert "MLflow failed" not in sh(project, "vda", "pretrain", "updn", "--split", "v2")
        names = [run.info.run_name for run in runs_in(project / "mlflow.db")[1]]
        assert names == ["v2/updn/seed0", *NAMES[-2:]]
