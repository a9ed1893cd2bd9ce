"""How many of a run's jobs are done, and about how long the others will take."""

import time
from collections.abc import Collection
from contextlib import suppress
from statistics import fmean
from typing import Any

from filelock import FileLock

from vda.files import load_json, save_json
from vda.pipeline.folders import SCRATCH
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import made_by, stale_jobs
from vda.pipeline.stage import Job

FILE = SCRATCH / "progress.json"
SHORT = 5  # seconds assumed for a job that runs no network, until one has been timed

Entry = dict[str, Any]  # a job's stage, its kind, and once it is done its start and its end


def note_due(jobs: Collection[Job]) -> None:
    def kind(job: Job) -> str:
        stage = job.stage
        return (stage.trains or ("scores" if stage.run else "pictures")) * stage.runs_a_network

    entries = {
        job: {"stage": job.stage.name, "kind": kind(job), "was": made_by(job)} for job in jobs
    }
    save_json(FILE, {str(job.folder): entry for job, entry in entries.items()})


def note_done(plan: Plan, job: Job, started: float) -> str | None:
    """Mark the job as done, and return the progress line. None if no runner has planned the job."""
    with suppress(OSError, ValueError, LookupError, TypeError), FileLock(f"{FILE}.lock"):
        jobs = load_json(FILE)
        if "end" not in (entry := jobs[str(job.folder)]):
            entry.update(start=started, end=time.time())
            if entry["was"] == made_by(job):  # then later jobs may not need to run
                stale = {str(other.folder) for other in stale_jobs(plan)}
                jobs = {name: one for name, one in jobs.items() if "end" in one or name in stale}
            save_json(FILE, jobs)
            return progress([*jobs.values()])
    return None


def progress(jobs: list[Entry]) -> str:
    """The progress line. A job is assumed to take as long as the most similar finished jobs."""
    done, left = ([job for job in jobs if ("end" in job) == ended] for ended in (True, False))
    count = f"{len(done)} of {len(jobs)} jobs done"

    def seconds(job: Entry) -> float | None:
        for key in "stage", "kind":
            if alike := [other["end"] - other["start"] for other in done if other[key] == job[key]]:
                return fmean(alike)
        return None if job["kind"] else SHORT

    guesses = [*map(seconds, left)]
    work = sum(job["end"] - job["start"] for job in done)
    elapsed = max(job["end"] for job in done) - min(job["start"] for job in done)
    minutes = round(sum(filter(None, guesses)) / max(1, work / (elapsed or 1)) / 60)
    duration = f"{minutes // 60} h {minutes % 60} min".removeprefix("0 h ")
    if None in guesses:  # no job of some kind has finished yet
        return f"{count}, at least {duration} left" if minutes else count
    return (
        f"{count}, about {duration} left"
        if minutes
        else count + ", under a minute left" * bool(left)
    )
