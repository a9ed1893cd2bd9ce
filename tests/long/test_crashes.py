"""Ten kills of one run, and a disk that fills."""

import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from helpers import ENVIRONMENT, copy_project, edit_params, sh, tables

pytestmark = pytest.mark.long

SNAKEMAKE, DVC = ("snakemake", "--cores", "8"), ("dvc", "repro")


def killed(project, command, when):
    """All that the run said before `when(seconds)` held. It must not end first."""
    with (project.parent / "log").open("w+") as log:
        options = {"stdout": log, "stderr": log, "start_new_session": True}
        run, start = subprocess.Popen(command, cwd=project, env=ENVIRONMENT, **options), time.time()
        while not when(time.time() - start) and run.poll() is None:
            time.sleep(0.01)
        alive = run.poll() is None
        if alive:
            os.killpg(run.pid, signal.SIGKILL)
        run.wait()
        log.seek(0)
        assert alive, log.read()
        return log.read()


def test_ten_kills_end_in_the_tables_of_an_uninterrupted_run(by_snakemake, tmp_path):
    """Each kill comes a random time after a random job has ended, so they spread over the run."""
    sh(tmp_path, "vda", "init", project := tmp_path / "p", "--preset", "tiny")
    edit_params(project, {"resume.seconds": 0})
    lots, jobs = random.Random(0), len(list(by_snakemake.glob("data/**/receipt.json")))
    for finished in sorted(lots.sample(range(jobs - 6), 10)):
        delay, reached = lots.uniform(0, 1.5), []

        def when(seconds, finished=finished, delay=delay, reached=reached):
            time.sleep(0.05)
            signed = sum("receipt.json" in files for _, _, files in os.walk(project / "data"))
            reached += [seconds] * (signed >= finished)
            return bool(reached) and seconds > reached[0] + delay

        killed(project, SNAKEMAKE, when)
    sh(project, *SNAKEMAKE)
    assert tables(project) == tables(by_snakemake)
    assert not list(project.glob("data/resume/*"))


def test_dvc_resumes_within_an_epoch(by_dvc, tmp_path):
    project, model = copy_project(by_dvc, tmp_path), "data/models/dialog/vda/seed0"
    edit_params(project, {"resume.seconds": 0.2})
    command = (*DVC, "--force", "--single-item", "transfer@vda-0")
    killed(project, command, lambda _: any(project.glob("data/resume/*/*/checkpoint.pt")))
    assert "resuming after step" in sh(project, *command)
    for name in ("weights.safetensors", "curves.json"):
        assert (project / model / name).read_bytes() == (by_dvc / model / name).read_bytes()


def test_a_full_disk_leaves_nothing_that_passes_for_whole(by_snakemake, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "none", disk]).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        project = copy_project(by_snakemake, disk)
        for job, command in (
            ("regions/0", "extract 0"),
            ("corpus", "tokenize"),
            ("models/dialog/vda/seed0", "transfer vda"),
        ):
            shutil.rmtree(project / "data" / job)
            with (disk / "filler").open("wb") as filler:
                os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(disk).free - 40_000)
            output = sh(project, "vda", *command.split(), status=1)
            assert "No space left on device" in output
            assert "Traceback" not in output
            assert not (project / "data" / job).exists()
            (disk / "filler").unlink()
            sh(project, "vda", *command.split())
        assert "Nothing to be done" in sh(project, *SNAKEMAKE)  # so each gave the same bytes
    finally:
        subprocess.run(["umount", disk], check=True)
