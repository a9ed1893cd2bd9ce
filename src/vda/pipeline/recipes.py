"""A job's recipe: its command, the settings that it reads, and hashes of its code and its files.

A job depends on its recipe and on its inputs, and on nothing else.
"""

from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from vda.files import hash_of, load_json, save_json
from vda.pipeline.folders import RECEIPT
from vda.pipeline.plan import Plan
from vda.pipeline.stage import Job

Recipe = dict[str, Any]


def recipe_of(plan: Plan, job: Job) -> Recipe:
    stage = job.stage
    modules = [f"vda.stages.{stage.module or stage.name}"]
    modules += stage.code(plan, job) if stage.code else []
    modules += plan.code.of_model(job.run).modules if job.run else []
    return {
        "command": f"vda {job.command}",
        "settings": to_jsonable_python(plan.settings_of(job), by_alias=True),
        "code": plan.code.digest(modules),
        "files": _outside_files(plan, job),
    }


def write_recipe(job: Job, recipe: Recipe) -> None:
    """Where DVC sees it."""
    save_json(job.recipe_file, {k: v for k, v in recipe.items() if k != "inputs"}, indent=1)


def _outside_files(plan: Plan, job: Job) -> str | None:
    """Weights that are out of reach have not changed, so results stand on a machine without."""
    files = job.stage.files(plan, job) if job.stage.files else []
    if files is None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return load_json(job.folder / RECEIPT)["recipe"]["files"]
    return hash_of([plan.digests.file(path) for path in files]) if files else None
