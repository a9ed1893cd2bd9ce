"""A job's recipe: its command, the settings that it reads, and hashes of its code and its files.

A job depends on its recipe and on its inputs, and on nothing else.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from vda.files import hash_of, load_json, save_json
from vda.pipeline.folders import CONTENTS, RECEIPT
from vda.pipeline.plan import Plan
from vda.pipeline.stage import Derived, Job

Recipe = dict[str, Any]
Opened = Mapping[str, str | None]  # the hash of each path; None for one that was not there


def recipe_of(plan: Plan, job: Job) -> Recipe:
    """The job's recipe.

    `code` is the hash of vda's code, and `own` that of the user's. `opened` lists the files that
    the user's code read last time.
    """
    stage, (ours, own) = job.stage, code_of(plan, job)
    return {
        "command": f"vda {job.command}",
        "settings": to_jsonable_python(plan.settings_of(job), by_alias=True),
        "code": plan.code.hash_of(ours),
        "own": plan.code.hash_of(own) if own else None,
        "files": _hashed(plan, job, stage.files, "files"),
        "weights": _hashed(plan, job, stage.weights, "weights"),
        "opened": as_they_are(plan, _opened_before(job)) if own else {},
    }


def code_of(plan: Plan, job: Job) -> tuple[set[Path], set[Path]]:
    """The job's source files: vda's, and the user's."""
    stage = job.stage
    modules = [f"vda.stages.{stage.module or stage.name}"]
    modules += stage.code(plan, job) if stage.code else []
    modules += plan.code.of_model(job.run).modules if job.run else []
    files = plan.code.files(modules, readers=stage.reads_users_files)
    own = {path for path in files if not path.is_absolute()}
    return files - own, own


def write_recipe(plan: Plan, job: Job, recipe: Recipe) -> None:
    """Write the recipe file for DVC.

    DVC also needs each input folder to exist, even if no job fills it.
    """
    save_json(job.recipe_file, {k: v for k, v in recipe.items() if k != "inputs"}, indent=1)
    for path in job.inputs.values():
        if [other.folder for other in plan.within(path)] != [path]:
            (CONTENTS / path).mkdir(parents=True, exist_ok=True)


def as_they_are(plan: Plan, before: Opened) -> dict[str, str | None]:
    """The current hash of each path.

    A folder is hashed by its files' names. A file whose folder is missing counts as unchanged.
    """

    def digest(path: Path) -> str | None:
        if path.is_dir():
            return hash_of(sorted(p.name for p in path.iterdir() if p.name != "__pycache__"))
        return plan.digests.file(path) if path.is_file() else None

    return {
        name: digest(Path(name)) if Path(name).parent.is_dir() else was
        for name, was in before.items()
    }


def _opened_before(job: Job) -> Opened:
    """The files that the job's last run opened.

    DVC deletes the receipt before the job starts, so the recipe file is read too.
    """
    for path in job.folder / RECEIPT, job.recipe_file:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return dict(load_json(path)["opened"])
    return {}


def _hashed(plan: Plan, job: Job, find: Derived | None, key: str) -> str | None:
    """The hash of the files that `find` lists.

    Unavailable weights count as unchanged, so results stay valid on a machine without them.
    """
    if (files := find(plan, job) if find else []) is None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return load_json(job.folder / RECEIPT)["recipe"][key]
    return hash_of([plan.digests.file(path) for path in files]) if files else None
