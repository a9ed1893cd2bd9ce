"""Running one job, the same way under either runner or by hand."""

import inspect
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock

from vda.errors import InputError
from vda.files import hash_of, load_json, save_json, write_bytes
from vda.pipeline.derived import declared_files
from vda.pipeline.estimate import note_done
from vda.pipeline.folders import DETECTORS, OWN, PREPARED, RESUME, SCRATCH
from vda.pipeline.guard import contents, list_written, require_safe, scratch_for, short_name
from vda.pipeline.launch import Launch
from vda.pipeline.opened import opened_by, watching
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import (
    is_current,
    read_receipt,
    recorded,
    require_fresh,
    sign,
    with_inputs,
)
from vda.pipeline.recipes import Opened, Recipe, as_they_are, code_of, write_recipe
from vda.pipeline.stage import Job
from vda.pipeline.tracking import SHOWN, Tracker
from vda.progress import say
from vda.versions import versions

OPENED = "opened.json"


def run_job(plan: Plan, job: Job, launch: Launch, tracker: Tracker | None = None) -> None:
    started, tracker = time.time(), tracker or Tracker(plan)
    require_safe(plan, [job])
    with watching():
        if launch.skips and is_current(plan, job):
            return say(f"{job.folder} is up to date, since its inputs came out the same")
        with _devices(plan, job) as on_gpus:
            _write_outputs(plan, job, launch.params, tracker, on_gpus)
    tracker.track([job])
    say(f"wrote {(job.exports or [job.folder])[0]}")
    if line := note_done(plan, job, started):
        say(line)


@contextmanager
def _devices(plan: Plan, job: Job) -> Iterator[bool]:
    """Yield whether the job has GPUs.

    They are reserved first, since importing a model may start CUDA.
    """
    if not job.stage.runs_a_network:
        yield False
        return
    from vda.pipeline.processes import own_gpus

    with own_gpus(plan.processes(job.stage), plan.settings.runtime.device) as on_gpus:
        from vda.pipeline.model_checks import check_models

        check_models(plan)
        yield on_gpus


def _write_outputs(plan: Plan, job: Job, params: str, tracker: Tracker, on_gpus: bool) -> None:
    """Run the job in a scratch folder. Its folder and reports are replaced only if it succeeds."""
    recipe, out = _recipe_with_checked_inputs(plan, job), scratch_for(job)
    call = partial(_call, plan, job, recipe, params, tracker)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{out}.lock"):  # a cluster job can outlive its runner and overlap its rerun
        for folder in out, _extras_folder(job):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        try:
            if (processes := plan.processes(job.stage)) == 1:
                call()
            else:
                from vda.pipeline.processes import in_processes

                in_processes(processes, call, on_gpus)
        except BaseException as error:
            if job.run and job.stage.trains and not isinstance(error, InputError):
                tracker.set_status(job.run, recipe, "FAILED")
            raise
        require_safe(plan, [job])  # again, since hours may have passed
        list_written(out, contents(out), drafts := _drafts(job))
        for export, draft in drafts.items():
            write_bytes(export, draft.read_bytes())
        _put_in_place(out, job.folder.resolve())
        sign(plan, job, recipe, opened := load_json(_extras_folder(job) / OPENED))
        write_recipe(plan, job, recipe | {"opened": opened})  # which `dvc commit` records
        _drop_unfinished(_resume(job, recipe))
        shutil.rmtree(_extras_folder(job))


def _extras_folder(job: Job) -> Path:
    """The scratch folder for the files that the job makes outside its own folder."""
    return Path(f"{scratch_for(job)}.beside")


def _drafts(job: Job) -> dict[Path, Path]:
    return {export: _extras_folder(job) / export.name for export in job.exports}


def offered(
    plan: Plan, job: Job, recipe: Recipe, params: str, tracker: Tracker
) -> dict[str, Callable[[], Any]]:
    """The arguments that any stage may ask for, besides its own. They do not affect the result."""
    regions, root = plan.settings.regions, Path(plan.settings.data.root)
    is_trained_here = (regions.extractor, regions.weights) == ("torchvision", "scenes")
    detector = DETECTORS / "scenes" if is_trained_here else None

    def sources() -> Any:
        from vda.data.sources import Sources

        return Sources(job.inputs["corpus"], plan.stores, root, cache)

    def cache() -> Path:
        assert job.run
        code = plan.code.digest(plan.code.of_model(job.run).preparing, readers=False)
        opened = _opened(plan, job)
        return PREPARED / hash_of(
            [code, opened, *map(plan.digests.file, declared_files(plan, job))]
        )

    def made_with() -> list[dict[str, str]]:
        jobs = plan.with_ancestors(plan.upstream(job))
        return [versions(), *(read_receipt(other.folder)["versions"] for other in jobs)]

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
        "exports": lambda: (*_drafts(job).values(),),
        "recipe": lambda: recipe,
        "made_with": made_with,
        "resume": lambda: _resume(job, recipe),
        "run": lambda: job.run,
        "root": lambda: root,
        "named": lambda: plan.settings.companions,  # whose contents are in the recipe
        "links": tracker.links,
        "own": lambda: OWN,
        "params": lambda: params,
        "store_files": lambda: plan.stores,
        "detector_folder": lambda: detector,
        "sources": sources,
        "destination": destination,
    }


def _recipe_with_checked_inputs(plan: Plan, job: Job) -> Recipe:
    """The job's recipe. Each input must be intact and made from the job's other current inputs."""
    made_from = {other: recorded(plan, other) for other in plan.upstream(job)}
    if other := next((other for other, found in made_from.items() if found is None), None):
        raise InputError(f"{other.folder} is missing or damaged. Run `vda {other.command}` first.")
    if not job.run and job.exports:  # a report
        require_fresh(plan, made_from)
    if trained := job.inputs.get("trained"):  # the model may be outdated, but not the test data
        for other in made_from.keys() - {*plan.with_ancestors(plan.within(trained))}:
            if not is_current(plan, other):
                raise InputError(f"{other.folder} is out of date. Run `vda {other.command}` first.")
    recipe = with_inputs(plan, job)
    for other, found in made_from.items():
        for name, digest in found["inputs"].items() if found else ():
            if name != "raw" and recipe["inputs"].get(name, digest) != digest:
                raise InputError(
                    f"{other.folder} was made from an earlier {name}. Run `vda {other.command}` "
                    "first."
                )
    return recipe


def _call(plan: Plan, job: Job, recipe: Recipe, params: str, tracker: Tracker) -> None:
    """Call the stage's `run`.

    It may return the runs that its figure shows, so that MLflow logs the figure with them.
    """
    function = import_module(f"vda.stages.{job.stage.module or job.stage.name}").run
    named = inspect.signature(function).parameters
    places = offered(plan, job, recipe, params, tracker)
    with watching():  # again, since this may be a separate process
        given = {name: make() for name, make in places.items() if name in named}
        given |= {**job.entries, **job.inputs, **plan.settings_of(job)}
        if shown := function(**{name: value for name, value in given.items() if name in named}):
            save_json(scratch_for(job) / SHOWN, [run.path for run in shown])
    save_json(_extras_folder(job) / OPENED, _opened(plan, job))


def _opened(plan: Plan, job: Job) -> Opened:
    """What the user's code has read, apart from the pipeline's own working files."""
    found = opened_by(code_of(plan, job)[1])
    names = {p.as_posix(): p for p in found if p.parts and not {SCRATCH, RESUME} & {*p.parents}}
    now = as_they_are(plan, dict.fromkeys(names))
    return {name: now[name] if found[path] else "changed since" for name, path in names.items()}


def _resume(job: Job, recipe: Recipe) -> Path:
    """The folder for unfinished work. Neither runner knows about it, so it survives a crash."""
    return RESUME / short_name(job) / hash_of(recipe)


def _put_in_place(out: Path, folder: Path) -> None:
    """Replace `folder` by renaming, so that a crash never leaves files there without their list."""
    earlier = Path(f"{out}.earlier")
    shutil.rmtree(earlier, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.exists():
        folder.replace(earlier)
    out.replace(folder)
    shutil.rmtree(earlier, ignore_errors=True)


def _drop_unfinished(resume: Path) -> None:
    """Delete the job's unfinished work for every recipe, and no other file in that folder."""
    for folder in resume.parent.glob("[0-9a-f]" * len(resume.name)):
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        resume.parent.rmdir()
