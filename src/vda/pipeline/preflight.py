"""What either runner does before its first job."""

from collections.abc import Collection
from pathlib import Path

from vda.datasets.dataset import read_dataset
from vda.datasets.pictures import require_readable_under
from vda.extractors.detectron_process import interpreter
from vda.pipeline.derived import has_picture_files, imported_stores
from vda.pipeline.dvc_file import require_current
from vda.pipeline.estimate import note_due
from vda.pipeline.folders import CORPUS, PICTURES, SCENES
from vda.pipeline.guard import require_safe
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import stale_jobs
from vda.pipeline.recipes import recipe_of, write_recipe
from vda.pipeline.stage import Job
from vda.stages.index import picture_keys


def write_recipes(plan: Plan) -> None:
    """DVC's first stage, and the last moment to refuse: DVC empties a job's folder unasked."""
    require_safe(plan)
    require_current(plan)
    preflight(plan, stale_jobs(plan))
    for job in plan.jobs:
        write_recipe(job, recipe_of(plan, job))
    plan.digests.save()


def preflight(plan: Plan, stale: Collection[Job]) -> None:
    """Find now what would otherwise stop a job later. Data that passed before is not read."""
    if any(job.stage.runs_a_network for job in stale):
        from vda.pipeline.model_checks import check_models

        check_models(plan, thoroughly=True)
    changed, source = {job.folder for job in stale}, plan.settings.data
    regions = plan.settings.regions
    if regions.extractor == "detectron2" and any(job.stage.name == "extract" for job in stale):
        interpreter(regions.python)
    if CORPUS in changed and SCENES not in changed:
        root = Path(source.root)
        keys = picture_keys(root, source.images, imported_stores(plan))
        data = read_dataset(root, source.files, keys, source.options)
        if PICTURES in changed and keys and has_picture_files(plan) and not data.problems:
            require_readable_under(root, keys)
        data.require_sound()
    note_due(stale)
