"""Receipts: what a job was made from, and what it made. They hold no times and no host names.

Snakemake compares file times, which a clone or a `dvc pull` resets. Receipts compare content.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from vda.errors import InputError
from vda.files import load_json, save_json, write_bytes
from vda.pipeline.folders import CONTENTS, RECEIPT, REGIONS
from vda.pipeline.plan import Plan
from vda.pipeline.recipes import Opened, Recipe, recipe_of
from vda.pipeline.stage import Job
from vda.versions import versions

VERSION = 2
REFRESH = "Run `snakemake --cores 8` or `dvc repro`"

Receipt = dict[str, Any]


def with_inputs(plan: Plan, job: Job) -> Recipe:
    """Everything that decides the job's result. An input counts by its contents alone."""
    inputs = inputs_of(plan, job)
    if job.stage.raw:
        inputs["raw"] = plan.digests.tree(Path(plan.settings.data.root), plan.raw_of(job))
    return recipe_of(plan, job) | {"inputs": inputs}


def inputs_of(plan: Plan, job: Job) -> dict[str, str | None]:
    is_blind = job.run and not plan.code.of_model(job.run).reads_regions
    folders = (path for path in job.inputs.values() if not (is_blind and path == REGIONS))
    return {other.folder.as_posix(): made_by(other) for other in plan.within(*folders)}


def made_by(job: Job) -> str | None:
    """The hash of the job's outputs, as its receipt records it."""
    return read_receipt(job.folder).get("outputs")


def read_receipt(folder: Path) -> Receipt:
    with suppress(OSError, ValueError, TypeError):
        return dict(load_json(folder / RECEIPT))
    return {}


def sign(plan: Plan, job: Job, recipe: Recipe, opened: Opened | None = None) -> None:
    """Write the job's receipt. The versions in it are only a record, and never cause a rerun."""
    receipt = {"version": VERSION, "recipe": recipe, "outputs": outputs_of(plan, job)}
    save_receipt(job.folder, receipt | {"opened": opened or {}, "versions": versions()})
    plan.digests.save()


def save_receipt(folder: Path, receipt: Receipt) -> None:
    """Save a receipt and, separately, its outputs' hash, which is all that DVC depends on."""
    write_bytes(CONTENTS / folder, f"{receipt['outputs']}\n".encode())
    save_json(folder / RECEIPT, receipt, indent=1)


def recorded(plan: Plan, job: Job) -> Recipe | None:
    """The recipe that made the job's outputs, or None if they are missing or changed."""
    with suppress(OSError, ValueError, LookupError, InputError):
        receipt = read_receipt(job.folder)
        if receipt["version"] == VERSION and receipt["outputs"] == outputs_of(plan, job):
            return receipt["recipe"] | {"opened": receipt["opened"]}
    return None


def is_current(plan: Plan, job: Job) -> bool:
    found = recorded(plan, job)
    return found is not None and found == with_inputs(plan, job)


def stale_jobs(plan: Plan, needed_by: Iterable[Job] | None = None) -> set[Job]:
    """The jobs whose results are missing or out of date, and all the jobs that depend on them.

    A job that only depends on one is skipped later if its inputs turn out to be unchanged.
    """
    stale: set[Job] = set()
    for job in plan.jobs if needed_by is None else plan.with_ancestors(needed_by):
        if stale.intersection(plan.upstream(job)) or not is_current(plan, job):
            stale.add(job)
    plan.digests.save()
    return stale


def require_fresh(plan: Plan, jobs: Iterable[Job]) -> None:
    """Refuse to show outdated results. Without the data, as in a clone, this cannot be checked."""
    if Path(plan.settings.data.root).is_dir() and (stale := stale_jobs(plan, jobs)):
        first = next(job for job in plan.jobs if job in stale)
        raise InputError(
            f"These scores are out of date, since {first.folder} is missing, or was made from "
            f"other data, settings or code. {REFRESH}, which refreshes them."
        )


def outputs_of(plan: Plan, job: Job) -> str:
    return plan.digests.tree(Path(), [job.folder, *job.exports], ignore=RECEIPT)
