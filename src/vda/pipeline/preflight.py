"""What either runner does before its first job."""

from collections.abc import Collection
from pathlib import Path

from vda.datasets.dataset import read_dataset
from vda.datasets.pictures import require_readable_under
from vda.extractors.detectron_process import interpreter
from vda.pipeline import launch
from vda.pipeline.derived import has_picture_files, regions_are_read
from vda.pipeline.dvc_file import dvc_name, require_current
from vda.pipeline.estimate import note_due
from vda.pipeline.folders import CORPUS, PICTURES, SCENES
from vda.pipeline.guard import require_safe, set_aside_unplanned
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import stale_jobs
from vda.pipeline.recipes import recipe_of, write_recipe
from vda.pipeline.stage import Job
from vda.stages.index import picture_keys


def write_recipes(plan: Plan, params: str) -> None:
    """DVC's first stage, and the last chance to refuse before DVC empties the jobs' folders."""
    require_safe(plan)
    require_current(plan)
    runner, stale = launch.dvc(), stale_jobs(plan)
    launch.announce(launch.OF_DVC, params, runner)
    preflight(plan, stale & _wanted(plan, runner.cmdline() if runner else []))
    for job in plan.jobs:
        write_recipe(plan, job, recipe_of(plan, job))
    plan.digests.save()


def _wanted(plan: Plan, command: list[str]) -> set[Job]:
    """The jobs that this command of DVC needs, by the stages that it names."""
    named = [job for job in plan.jobs if {job.stage.name, dvc_name(job)} & {*command}]
    return {*plan.with_ancestors(named or plan.jobs)}


def preflight(plan: Plan, stale: Collection[Job]) -> None:
    """Find problems now that would stop a job later. Data that passed before is not read again."""
    if any(job.stage.runs_a_network for job in stale):
        from vda.pipeline.model_checks import check_models

        check_models(plan, thoroughly=True)
    changed, source = {job.folder for job in stale}, plan.settings.data
    regions = plan.settings.regions
    extracts = any(job.stage.name == "extract" and regions_are_read(plan, job) for job in stale)
    if regions.extractor == "detectron2" and extracts:
        interpreter(regions.python)
    if CORPUS in changed and SCENES not in changed:
        root = Path(source.root)
        keys = picture_keys(root, source.images, plan.imported_stores)
        data = read_dataset(root, source.files, keys, source.options)
        if PICTURES in changed and keys and has_picture_files(plan) and not data.problems:
            require_readable_under(root, keys)
        data.require_sound()
    set_aside_unplanned(plan)
    note_due(stale)
