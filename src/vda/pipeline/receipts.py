"""Receipts: what a job was made from, and what it made. They hold no times and no host names.

Snakemake judges by file times, which a clone or a `dvc pull` resets. Receipts judge by content.
"""

from contextlib import suppress
from pathlib import Path

from vda.errors import InputError
from vda.files import load_json, save_json
from vda.pipeline.folders import RECEIPT, SCENES
from vda.pipeline.plan import Plan
from vda.pipeline.recipes import Recipe, recipe_of
from vda.pipeline.stage import Job

VERSION = 1


def with_inputs(plan: Plan, job: Job) -> Recipe:
    """Everything that decides the job's result."""
    inputs = {
        other.folder.as_posix(): plan.digests.file(other.folder / RECEIPT)
        for other in plan.within(*job.inputs.values())
    }
    if job.stage.raw:
        inputs["raw"] = plan.digests.tree(Path(plan.settings.data.root), plan.raw_of(job))
    return recipe_of(plan, job) | {"inputs": inputs}


def sign(plan: Plan, job: Job, recipe: Recipe) -> None:
    receipt = {"version": VERSION, "recipe": recipe, "outputs": _outputs(plan, job)}
    save_json(job.folder / RECEIPT, receipt, indent=1)
    plan.digests.save()


def recorded(plan: Plan, job: Job) -> Recipe | None:
    """What the job's outputs were made from; None unless they are whole."""
    with suppress(OSError, ValueError, LookupError, TypeError, InputError):
        receipt = load_json(job.folder / RECEIPT)
        if receipt["version"] == VERSION and receipt["outputs"] == _outputs(plan, job):
            return receipt["recipe"]
    return None


def stale_jobs(plan: Plan) -> set[Job]:
    """Those that have to run."""
    stale: set[Job] = set()
    for job in plan.jobs:
        reasons = stale.intersection(plan.upstream(job))
        if any(not _spares(plan, other, job) for other in reasons) or not _is_current(plan, job):
            stale.add(job)
    plan.digests.save()
    return stale


def _is_current(plan: Plan, job: Job) -> bool:
    found = recorded(plan, job)
    return found is not None and found == with_inputs(plan, job)


def _spares(plan: Plan, rerun: Job, job: Job) -> bool:
    """Scenes with another number of questions have the same pictures and boxes."""
    if rerun.folder != SCENES or job.stage.name not in ("index", "detector"):
        return False
    before, asked = recorded(plan, rerun), plan.settings.scenes.questions_per_image
    if before is None:
        return False
    before["settings"]["scenes"]["questions_per_image"] = asked
    return before == with_inputs(plan, rerun)


def _outputs(plan: Plan, job: Job) -> str:
    return plan.digests.tree(Path(), [job.folder, *job.exports], ignore=RECEIPT)
