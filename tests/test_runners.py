"""The real Snakemake and the real DVC, on copies of one run of `tiny` by each."""

import json
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from helpers import (
    ENVIRONMENT,
    assert_refused,
    commit,
    copy_project,
    edit_params,
    jobs_run,
    rows,
    run_in_process,
    sh,
    tables,
)

SNAKEMAKE, DVC = ("snakemake", "--cores", "8"), ("dvc", "repro")
ONE_MORE_GAMMA = {
    *(f"data/{k}/vqa/{s}/vda-0.3/seed0" for k in ("models", "scores") for s in ("v2", "cp")),
    *("reports/table1.csv", "reports/claims.csv", "reports/index.html"),
    *("reports/categories.csv", "reports/mistakes.html"),
    *(f"reports/figures/{name}.png" for name in ("tsne", "gamma", "answers", "priors")),
    "reports/figures/regularizer.png",
}


@pytest.fixture(params=["snakemake", "dvc"])
def done(request, tmp_path):
    """A finished project, and the command of the runner that finished it."""
    project = copy_project(request.getfixturevalue(f"by_{request.param}"), tmp_path)
    return project, SNAKEMAKE if request.param == "snakemake" else DVC


def assert_idle(project):
    assert "Nothing to be done" in sh(project, *SNAKEMAKE)
    lock = (project / "dvc.lock").read_text()
    assert re.findall(r"Running stage '(.+)'", sh(project, *DVC)) == ["recipes"]
    assert (project / "dvc.lock").read_text() == lock


def test_the_reports_have_their_promised_form(by_snakemake):
    one, two, three = (text.splitlines()[0] for text in tables(by_snakemake).values())
    assert one.startswith(
        "model,gamma,v2_overall,v2_yes_no,v2_number,v2_other,"
        "cp_overall,cp_yes_no,cp_number,cp_other,seeds,data,"
    )
    assert all(h.startswith("model,ndcg,mrr,r1,r5,r10,mean_rank,seeds,data,") for h in (two, three))
    found = [
        (r["model"], r["gamma"], r["seeds"], r["data"]) for r in rows(by_snakemake, "table1.csv")
    ]
    assert found == [
        (*row, "1", "tiny-scenes")
        for row in (("updn", ""), ("vda", "0.5"), ("rarest-answer", ""), ("prior", ""))
    ]
    assert (by_snakemake / "reports/figures/tsne.png").read_bytes().startswith(b"\x89PNG")


def test_the_tables_hold_what_vda_score_gives_for_the_saved_predictions(
    by_snakemake, vda, monkeypatch
):
    monkeypatch.chdir(by_snakemake / "data")
    _, vqa, _ = vda(
        *("score", "vqa", "scores/vqa/v2/vda-0.5/seed0/predictions.json", "--json"),
        *("--annotations", "scenes/vqa/v2_mscoco_val2014_annotations.json"),
    )
    _, visdial, _ = vda(
        *("score", "visdial", "scores/dialog/vda/seed0/ranks.json", "--json"),
        *("--dialogs", "scenes/visdial/visdial_1.0_val.json"),
        *("--dense", "scenes/visdial/visdial_1.0_val_dense_annotations.json"),
    )
    for printed, table, prefix in (vqa, "table1.csv", "v2_"), (visdial, "table2.csv", ""):
        row, scores = rows(by_snakemake, table)[1], json.loads(printed)
        assert scores.get("rule") == row.get("rule")
        scores = {
            k: v for k, v in scores.items() if k not in ("count", "rule", "about", "f1", "likeness")
        }
        assert {name: float(row[prefix + name]) for name in scores} == pytest.approx(
            scores, abs=0.006
        )


def test_both_runners_build_the_same_tables(by_snakemake, by_dvc):
    assert tables(by_dvc) == tables(by_snakemake)


def test_a_second_run_does_nothing(by_snakemake, by_dvc):
    assert "Nothing to be done" in sh(by_snakemake, *SNAKEMAKE)
    assert_idle(by_dvc)


def test_the_scheduler_sleeps_until_a_job_ends(tmp_path):
    """Under Snakemake's rate limit it would wake every second, once for each finished job."""
    sh(tmp_path, "vda", "init", ".", "--preset", "tiny")
    targets = (f"data/noise/{kind}/receipt.json" for kind in ("words", "turns"))
    said = sh(tmp_path, "snakemake", *targets, "--verbose", "--cores", 1)
    assert 0 < said.count("Resources before job selection") <= len(jobs_run(said))


def test_after_a_clone_and_a_pull_neither_runner_does_anything(done, tmp_path):
    project, runner = done
    if runner == SNAKEMAKE:
        sh(project, "dvc", "commit", "--force")
    sh(project, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    commit(project)
    sh(project, "dvc", "push")
    sh(tmp_path, "git", "clone", project, "clone")
    clone = tmp_path / "clone"
    sh(clone, "dvc", "pull")
    assert_idle(clone)
    assert tables(clone) == tables(project)


def test_a_cached_store_alone_restores_every_job_as_on_github(by_dvc, tmp_path):
    sh(tmp_path, "git", "clone", by_dvc, "clone")
    clone = tmp_path / "clone"
    (clone / "dvc.lock").unlink()
    shutil.copytree(by_dvc / ".dvc/cache", clone / ".dvc/cache")
    assert all(job.startswith("reports/") for job in jobs_run(sh(clone, *DVC)))
    assert tables(clone) == tables(by_dvc)


@pytest.mark.long
def test_one_more_gamma_as_a_dvc_experiment(by_dvc, tmp_path):
    project = copy_project(by_dvc, tmp_path)
    assert (
        jobs_run(sh(project, "dvc", "exp", "run", "-S", "sweep.gammas=[0.5,0.3]")) == ONE_MORE_GAMMA
    )
    assert_idle(project)


def test_a_truncated_output_is_made_again(done):
    project, runner = done
    before, weights = tables(project), project / "data/models/dialog/vda/seed0/weights.safetensors"
    whole = weights.read_bytes()
    weights.write_bytes(whole[:100])
    rerun = jobs_run(sh(project, *runner))
    assert weights.read_bytes() == whole
    assert tables(project) == before
    # DVC has it in its cache. Under Snakemake it comes out the same, so nothing follows.
    assert rerun == ({"data/models/dialog/vda/seed0"} if runner == SNAKEMAKE else set())


def test_changed_raw_data_reruns_what_depends_on_it(done):
    project, runner = done
    edit_params(project, {"stages.generate": []})  # from here on the scenes are the user's own data
    dialogs = project / "data/scenes/visdial/visdial_1.0_val.json"
    before = dialogs.stat()
    dialogs.write_text(dialogs.read_text().replace("what color is it", "what shape is it"))
    assert dialogs.stat().st_size == before.st_size
    target = "reports/table2.csv" if runner == SNAKEMAKE else "dialog_table@table2"
    old = rows(project, "table2.csv")
    rerun = jobs_run(sh(project, *runner, target))
    assert rerun >= {"data/corpus", "data/models/dialog/vda/seed0", "reports/table2.csv"}
    assert not any(folder.startswith("data/regions") for folder in rerun)
    assert rows(project, "table2.csv") != old


def test_after_kill_9_the_same_command_goes_on(by_snakemake, vda, tmp_path, monkeypatch):
    project, model = copy_project(by_snakemake, tmp_path), "data/models/dialog/vda/seed0"
    shutil.rmtree(project / model)
    edit_params(project, {"resume.seconds": 0.2})
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    run = subprocess.Popen(SNAKEMAKE, cwd=project, env=ENVIRONMENT, start_new_session=True, **quiet)
    try:
        while not any(project.glob("data/resume/*/*/checkpoint.pt")):
            assert run.poll() is None
            time.sleep(0.02)
        os.killpg(run.pid, signal.SIGSTOP)
        assert "Another Snakemake run" in sh(project, *SNAKEMAKE, status=2)
    finally:
        os.killpg(run.pid, signal.SIGKILL)
        run.wait()

    monkeypatch.chdir(changed := copy_project(project, tmp_path / "changed"))
    edit_params(changed, {"transfer.learning_rate": 0.002})
    status, _, said = vda("transfer", "vda")
    assert (status, "resuming" in said) == (0, False)

    assert "vda/seed0: resuming after step" in sh(project, *SNAKEMAKE)
    assert tables(project) == tables(by_snakemake)
    for name in ("weights.safetensors", "curves.json"):
        assert (project / model / name).read_bytes() == (by_snakemake / model / name).read_bytes()


def test_a_job_refuses_inputs_that_were_not_made_from_each_other(
    by_snakemake, vda, tmp_path, monkeypatch
):
    monkeypatch.chdir(project := copy_project(by_snakemake, tmp_path))
    edit_params(project, {"split.min_answer_count": 9})
    assert vda("split", "v2")[0] == 0
    result = vda("evaluate", "vqa", "updn", "--split", "v2")
    assert_refused(result, "was made from an earlier data/splits/v2. Run `vda pretrain updn")


def test_blind_json_lines_dialogs_reach_a_table(world, vda, tmp_path, monkeypatch):
    (tmp_path / "own/visdial").mkdir(parents=True)
    for side, file in world.data.dialogs.items():
        lines = [
            {
                "caption": dialog.caption,
                "dialog": [
                    {"question": r.question, "answer": r.answer} for r in dialog.rounds[: 1 + n % 4]
                ],
            }
            for n, dialog in enumerate(file.dialogs)
        ]
        (tmp_path / f"own/visdial/{side}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert vda("init", tmp_path / "p", "--preset", "tiny", "--data", tmp_path / "own")[0] == 0
    monkeypatch.chdir(tmp_path / "p")
    run_in_process(vda)
    found = [(row["model"], row["ndcg"], row["data"]) for row in rows(tmp_path / "p", "table3.csv")]
    assert found == [("vda-soft", "", "own"), ("vda", "", "own"), ("prior", "", "own")]
