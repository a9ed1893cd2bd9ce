"""`vda keep`: keeping trained models although the code of vda that made them has changed.

Their data is kept too, as it was read and split. Otherwise a model could get other token ids, or be
tested on what it was trained on.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vda.errors import InputError, VdaError
from vda.files import hash_of
from vda.pipeline.dvc_file import dvc_name
from vda.pipeline.folders import MODELS, REGIONS
from vda.pipeline.guard import require_safe
from vda.pipeline.opened import opened_by, watching
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import (
    REFRESH,
    is_current,
    read_receipt,
    recorded,
    save_receipt,
    stale_jobs,
    with_inputs,
)
from vda.pipeline.recipes import Recipe, as_they_are, code_of, write_recipe
from vda.pipeline.stage import Job


def keepable(plan: Plan) -> list[Job]:
    """The model and feature jobs that can be kept, and the jobs that they were made from.

    A job can be kept if its data, its settings and the user's code are unchanged.
    """
    same: set[Job] = set()
    for job in plan.with_ancestors(costly := plan.within(REGIONS, MODELS)):
        with suppress(InputError):
            found = recorded(plan, job) if same.issuperset(plan.upstream(job)) else None
            is_same = found and _users_part(found) == _users_part(with_inputs(plan, job))
            if is_same and not _was_redesigned(job):
                same.add(job)
    return plan.with_ancestors(same.intersection(costly))


def keep(plan: Plan) -> Iterator[str]:
    """Yields the lines to print."""
    from vda.pipeline.model_checks import check_models  # imported here: it loads torch

    require_safe(plan)
    jobs, stale = keepable(plan), stale_jobs(plan)
    with watching():  # since receipts of earlier releases do not say what the user's code opens
        check_models(plan, thoroughly=True)
    for job in jobs:
        receipt, recipe = read_receipt(job.folder), with_inputs(plan, job)
        opened = dict.fromkeys(path.as_posix() for path in opened_by(code_of(plan, job)[1]))
        receipt["opened"] = recipe["opened"] = as_they_are(plan, opened | recipe["opened"])
        if not is_current(plan, job):
            first = receipt.get("first") or hash_of(receipt["recipe"])  # as MLflow knows it
            save_receipt(job.folder, receipt | {"recipe": recipe, "first": first})
        write_recipe(plan, job, with_inputs(plan, job))
    if jobs and Path("dvc.lock").exists():
        _tell_dvc(jobs)
    models = [job for job in plan.within(MODELS) if job in stale and job.folder.exists()]
    yield f"Trained models kept: {sum(job in jobs for job in models)}, with their data."
    for job in (job for job in models if job not in jobs):
        yield f"{job.folder} is not kept, since its data, settings or design have changed."
    yield f"{REFRESH} for their scores. To retrain them, run `snakemake --cores 8 --forceall`."


def _was_redesigned(job: Job) -> bool:
    """Whether a saved VQA model now loads under another name, since its design has changed."""
    from vda.training.model_folder import load_card  # imported here: it loads torch

    return bool(job.run and job.run.task == "vqa" and load_card(job.folder).model != job.run.model)


def _users_part(recipe: Recipe) -> Recipe:
    """A recipe without vda's code and the scoring rule.

    The rule only chose a model's best epoch, and may change with an upgrade.
    """
    return recipe | {"code": None, "settings": recipe["settings"] | {"metric": None}}


def _tell_dvc(jobs: list[Job]) -> None:
    command = [sys.executable, "-m", "dvc", "commit", "--force", "--quiet"]
    if subprocess.run([*command, *map(dvc_name, jobs)]).returncode:
        raise VdaError("DVC could not record the kept models. Fix that, and run `vda keep` again.")
