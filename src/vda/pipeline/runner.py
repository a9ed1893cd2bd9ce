"""Running one job, the same way under either runner or by hand."""

import inspect
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock

from vda.errors import InputError
from vda.files import hash_of, save_json
from vda.pipeline.derived import declared_files
from vda.pipeline.estimate import note_done
from vda.pipeline.folders import DETECTORS, NOISE, OWN, PREPARED, RESUME, SCORES, SCRATCH
from vda.pipeline.guard import contents, list_written, require_safe, scratch_for, short_name
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import recorded, sign, with_inputs
from vda.pipeline.recipes import Recipe, write_recipe
from vda.pipeline.stage import Job
from vda.pipeline.tracking import SHOWN, Tracker
from vda.progress import say
from vda.settings.loading import PARAMS


def run_job(plan: Plan, job: Job, tracker: Tracker | None = None) -> None:
    started, tracker = time.time(), tracker or Tracker(plan)
    require_safe(plan, [job])
    if job.stage.runs_a_network:  # the long jobs, which load torch in any case
        from vda.pipeline.model_checks import check_models

        check_models(plan)
    recipe, out = _recipe_with_whole_inputs(plan, job), scratch_for(job)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{out}.lock"):  # a job can outlive a killed runner, and meet its own successor
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        try:
            _run(plan, job, recipe, tracker)
        except BaseException as error:
            if job.run and job.stage.trains and not isinstance(error, InputError):
                tracker.set_status(job.run, recipe, "FAILED")
            raise
        require_safe(plan, [job])  # again, since hours may have passed
        list_written(out, contents(out), job.exports)
        _put_in_place(out, job.folder.resolve())
        sign(plan, job, recipe)
        write_recipe(job, recipe)  # so that `dvc commit` records the one that was followed
        _drop_unfinished(_resume(job, recipe))
    tracker.track([job])
    say(f"wrote {(job.exports or [job.folder])[0]}")
    if line := note_done(job, started):
        say(line)


def offered(plan: Plan, job: Job, recipe: Recipe, tracker: Tracker) -> dict[str, Callable[[], Any]]:
    """What any stage may name, beside its own. These are places, and decide no result."""
    regions, root = plan.settings.regions, Path(plan.settings.data.root)
    is_trained_here = (regions.extractor, regions.weights) == ("torchvision", "scenes")
    detector = DETECTORS / "scenes" if is_trained_here else None

    def sources() -> Any:
        from vda.data.sources import Sources

        assert job.run
        code = plan.code.digest(plan.code.of_model(job.run).preparing)
        cache = PREPARED / hash_of([code, *map(plan.digests.file, declared_files(plan, job))])
        return Sources(job.inputs["corpus"], plan.stores, root, cache)

    def destination() -> Any:
        from vda.training.checkpoint import Checkpoint
        from vda.training.fit import Destination

        assert job.run
        saved = Checkpoint(_resume(job, recipe) / "checkpoint.pt", plan.settings.resume.seconds)
        watch = partial(tracker.watch, job.run, recipe)
        return Destination(
            job.run,
            scratch_for(job),
            saved,
            watch,
            plan.settings.data.name,
            regions.in_use,
            detector,
        )

    return {
        "out": lambda: scratch_for(job),  # empty, and the job's own folder when the stage returns
        "exports": lambda: job.exports,
        "resume": lambda: _resume(job, recipe),
        "run": lambda: job.run,
        "root": lambda: root,
        "named": lambda: plan.settings.companions,  # whose contents are in the recipe
        "links": tracker.links,
        "own": lambda: OWN,
        "params": lambda: PARAMS,
        "store_files": lambda: plan.stores,
        "detector_folder": lambda: detector,
        "sources": sources,
        "destination": destination,
    }


def _recipe_with_whole_inputs(plan: Plan, job: Job) -> Recipe:
    """Each input must also be made from the job's other inputs, as they are now."""
    made_from = {other: recorded(plan, other) for other in plan.upstream(job)}
    if other := next((other for other, found in made_from.items() if found is None), None):
        raise InputError(f"{other.folder} is missing or damaged. Run `vda {other.command}` first.")
    recipe = with_inputs(plan, job)
    for other, found in made_from.items():
        if found and "files" not in found and {SCORES, NOISE} & {*other.folder.parents}:
            kind = other.folder.parts[1]
            raise InputError(f"{other.folder} lacks the newer {kind}. Run `vda {other.command}`.")
        for name, digest in found["inputs"].items() if found else ():
            if name != "raw" and recipe["inputs"].get(name, digest) != digest:
                raise InputError(
                    f"{other.folder} was made from an earlier {name}. Run `vda {other.command}` "
                    "first."
                )
    return recipe


def _run(plan: Plan, job: Job, recipe: Recipe, tracker: Tracker) -> None:
    call = partial(_call, plan, job, recipe, tracker)
    if not job.stage.runs_a_network:
        return call()
    from vda.pipeline.processes import in_processes, own_gpus

    processes = plan.processes(job.stage)
    with own_gpus(processes, plan.settings.runtime.device) as on_gpus:
        return call() if processes == 1 else in_processes(processes, call, on_gpus)


def _call(plan: Plan, job: Job, recipe: Recipe, tracker: Tracker) -> None:
    """A stage may return the runs that its figure shows, to have it logged with them."""
    function = import_module(f"vda.stages.{job.stage.module or job.stage.name}").run
    named = inspect.signature(function).parameters
    places = offered(plan, job, recipe, tracker)
    given = {name: make() for name, make in places.items() if name in named}
    given |= {**job.entries, **job.inputs, **plan.settings_of(job)}
    if shown := function(**{name: value for name, value in given.items() if name in named}):
        save_json(scratch_for(job) / SHOWN, [run.path for run in shown])


def _resume(job: Job, recipe: Recipe) -> Path:
    """For unfinished work. Neither runner knows it, so it outlives a crash."""
    return RESUME / short_name(job) / hash_of(recipe)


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
