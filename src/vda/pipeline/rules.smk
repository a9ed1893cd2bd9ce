"""A rule for each entry of the table of stages. Receipts decide what is out of date."""

import os
import re
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from filelock import FileLock, Timeout
from snakemake.persistence import PersistenceBase
from snakemake.utils import min_version

from vda import handover
from vda.errors import InputError
from vda.pipeline import launch
from vda.pipeline.folders import RECEIPT, SCRATCH
from vda.pipeline.guard import require_safe
from vda.pipeline.preflight import preflight
from vda.pipeline.receipts import stale_jobs
from vda.pipeline.table import STAGES, planned
from vda.progress import say
from vda.settings.loading import load_settings, params_text

min_version("9.27")
SLOWEST = {"mca-i-h": 2, "rva": 1}  # these start first, so that no core waits long for the last


@contextmanager
def exit_on_input_error():
    """Print one line and exit with status 2. Snakemake would show a traceback for any exception."""
    try:
        yield
    except InputError as error:
        say(f"error: {error}")
        os._exit(2)


with exit_on_input_error():
    if config:
        raise InputError("--config would not reach the jobs. Change the setting in params.yaml.")
    if not workflow.is_main_process:  # a cluster's node reads this again, to run its one job
        os.environ[launch.VARIABLE] = str(launch.OF_SNAKEMAKE)
    PARAMS = params_text() if workflow.is_main_process else launch.this_launch().params
    PLAN, STALE = planned(load_settings(text=PARAMS)), set()
    if workflow.is_main_process:
        require_safe(PLAN)  # now, since some options of Snakemake delete outputs
        STALE = stale_jobs(PLAN)

# This file is newer than every output and its content always changes, so it forces a job to run.
FORCE = SCRATCH / "force"
if workflow.is_main_process:
    FORCE.parent.mkdir(parents=True, exist_ok=True)
    FORCE.write_text(str(time.time_ns()))
LOCK = FileLock(SCRATCH / "snakemake.lock")
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def threads_of(stage):
    return PLAN.settings.runtime.threads * PLAN.processes(stage) if stage.runs_a_network else 1


# Snakemake accepts any --cores. This resource limits the running threads to the real CPU count.
if "cpus" not in workflow.global_resources:
    CPUS = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    workflow.register_resource("cpus", max([CPUS, *(threads_of(job.stage) for job in PLAN.jobs)]))


def resources_of(stage):
    cluster, processes, network = PLAN.settings.cluster, PLAN.processes(stage), stage.runs_a_network
    request = cluster.networks if network else cluster.others

    def mem_mb(wildcards, input):  # called again before the job starts, when the features exist
        """Memory-mapped feature files count towards a job's memory, once for all its processes."""
        stores = PLAN.stores if stage.run else []
        mapped = sum(path.stat().st_size for path in stores if path.exists())
        return 1024 * (request.memory_gb * processes + round(mapped / 2**30))

    found = {"cpus": threads_of(stage), "mem_mb": mem_mb, "runtime": request.minutes}
    found["gpu"] = processes * cluster.gpus * network
    return found | ({"nodes": 1} if processes > 1 else {})


def job_of(stage, wildcards):
    with exit_on_input_error():
        return PLAN.job(PLAN.fill(stage.folder, dict(wildcards)))


def inputs_of(job):
    """The job's input files. Snakemake ignores their times while the job's receipt is current."""
    receipts = [f"{other.folder}/{RECEIPT}" for other in PLAN.upstream(job)]
    return [*receipts, FORCE] if job in STALE else ancient(receipts)


def patterns_of(stage):
    """Wildcard patterns that tell apart the stages that share a folder.

    A report that is not planned still matches, so that the user is told why it is not made.
    """
    patterns = {}
    for name, key in stage.over.items():
        named = PLAN.settings.choices(key) or PLAN.settings.lookup(key)
        is_free = stage.exports and not PLAN.settings.choices(key)
        patterns[name] = ".+" if is_free else "|".join(re.escape(str(n)) for n in named) or "(?!)"
    return patterns


# For the project's own rule `all`, since an included file cannot name the default target.
TARGETS = [path for job in PLAN.jobs for path in (*job.exports, job.folder / RECEIPT)]

# A job replaces its outputs itself, and only once it has succeeded. So Snakemake must not delete
# them first (`update` prevents that), or put its own copy over a report that was edited meanwhile.
OURS, RESTORE = set(TARGETS), PersistenceBase.restore_output
PersistenceBase.restore_output = lambda self, path: path in OURS or RESTORE(self, path)

for STAGE in STAGES:

    rule:
        name:
            STAGE.name
        input:
            lambda wildcards, stage=STAGE: inputs_of(job_of(stage, wildcards)),
        output:
            *map(update, [f"{STAGE.folder}/{RECEIPT}", *STAGE.exports]),
        log:
            STAGE.log,
        wildcard_constraints:
            **patterns_of(STAGE),
        priority: lambda wildcards, first=STAGE.priority: first and first + SLOWEST.get(wildcards.get("model"), 0)
        threads: threads_of(STAGE)
        resources:
            **resources_of(STAGE),
        params:
            command=lambda wildcards, stage=STAGE: job_of(stage, wildcards).command,
        shell:
            "vda {params.command} 2>&1 | tee {log}"


onstart:
    with exit_on_input_error():
        try:
            LOCK.acquire(blocking=False)
        except Timeout:
            raise InputError(
                "Another Snakemake run is active in this project. Wait for it, or stop it."
            )
        if workflow.local_exec:
            # With a rate limit, each finished job leaves a timer that wakes the scheduler every
            # second from then on. A few hundred of them take a whole core.
            workflow.scheduler.job_rate_limiter = None
        outputs = {Path(path).parent for job in workflow.dag.needrun_jobs() for path in job.output}
        due = [job for job in PLAN.jobs if job.folder in outputs]
        asked = workflow.dag_settings
        is_forced = asked.forceall or asked.forcetargets or asked.forcerun
        runner = psutil.Process() if workflow.local_exec else None
        launch.announce(launch.OF_SNAKEMAKE, PARAMS, runner, skips=not is_forced)
        os.environ[launch.VARIABLE] = str(launch.OF_SNAKEMAKE)
        if workflow.local_exec and sum(job.stage.runs_a_network for job in due) > 2:
            handover.start()
        preflight(PLAN, due)


onsuccess:
    from vda.reports.sanity_checks import sanity_warnings
    from vda.reports.tables import load_table

    left = stale_jobs(PLAN)
    done = [job for job in PLAN.jobs if job.stage.name.endswith("_table") and job not in left]
    for warning in sanity_warnings({job.folder.name: load_table(*job.exports) for job in done}):
        say(warning)
    if any(job.stage.name == "page" and job not in left for job in PLAN.jobs):
        say("The report is reports/index.html.")
