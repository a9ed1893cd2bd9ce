"""Running one job, the same way under either runner or by hand."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock

from vda.errors import InputError
from vda.progress import say
from vda.settings import Settings
from vda.stages.code import CODE, PACKAGE
from vda.stages.digests import digest_of
from vda.stages.guard import list_written, require_safe, scratch_for, short_name
from vda.stages.plan import RESUME, SCRATCH, Job, Plan, Run
from vda.stages.receipts import Ledger

LINK = Path("src/vda")  # where DVC sees the code


@dataclass(frozen=True)
class Work:
    """What a stage's `run` function is given."""

    plan: Plan
    job: Job
    recipe: dict[str, Any]
    out: Path  # an empty folder, which becomes the job's own when the stage returns

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    @property
    def resume(self) -> Path:
        """For unfinished work. It outlives a crash, and no other recipe ever sees it."""
        return RESUME / short_name(self.job) / digest_of(self.recipe)

    @property
    def run(self) -> Run:
        assert self.job.run, "only training and evaluation are about one model"
        return self.job.run


def run_job(plan: Plan, job: Job) -> None:
    require_safe(plan, [job])
    if job.runs_a_network:  # the long jobs, which load torch in any case
        from vda.stages.check_models import check_models

        check_models(plan.settings)
    ledger, code = Ledger(plan), CODE[job.stage]
    if LINK.exists() and ledger.digests.tree(LINK, code) != ledger.digests.tree(PACKAGE, code):
        raise InputError(
            f"{LINK} differs from the running package, {PACKAGE}. Activate this project's "
            "environment, or run `vda init .` to link the two."
        )
    for other in plan.upstream(job):
        if ledger.recorded(other) is None:
            raise InputError(
                f"{other.folder} is missing or damaged. Run `vda {other.command}` first."
            )

    out = scratch_for(job)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{out}.lock"):  # a job can outlive a killed runner, and meet its own successor
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        work = Work(plan, job, ledger.recipe(job), out)
        (_run_network if job.runs_a_network else _run_stage)(work)
        require_safe(plan, [job])  # again, since hours may have passed
        list_written(out, job.exports)
        _put_in_place(out, job.folder.resolve())
        ledger.sign(job, work.recipe)
        _drop_unfinished(work.resume)
    say(f"wrote {(job.exports or [job.folder])[0]}")


def _put_in_place(out: Path, folder: Path) -> None:
    """By renaming, so that a crash never leaves files in `folder` without their list."""
    earlier = Path(f"{out}.earlier")
    shutil.rmtree(earlier, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.exists():
        folder.replace(earlier)
    out.replace(folder)
    shutil.rmtree(earlier, ignore_errors=True)


def _drop_unfinished(resume: Path) -> None:
    """That of every recipe of the job, and nothing else that lies beside it."""
    for folder in resume.parent.glob("[0-9a-f]" * len(resume.name)):
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        resume.parent.rmdir()


def _run_stage(work: Work) -> None:
    import_module(f"vda.stages.{work.job.stage}").run(work)  # late, since most stages load torch


def _run_network(work: Work) -> None:
    from vda.stages.processes import in_processes, own_gpus

    processes = work.plan.processes(work.job.stage)
    with own_gpus(processes, work.settings.runtime.device) as on_gpus:
        if processes == 1:
            _run_stage(work)
        else:
            in_processes(processes, partial(_run_stage, work), on_gpus)
