"""What the rules share: the plan, the receipts' verdicts, and one run at a time."""

import os
import sys
import time
from pathlib import Path

from filelock import FileLock, Timeout

from vda.errors import InputError
from vda.progress import say
from vda.settings import load_settings
from vda.stages.plan import PAGE_FILES, RECEIPT, SCRATCH, Plan
from vda.stages.receipts import Ledger


def refuse(problem):
    """One line and exit status 2. Snakemake would wrap any exception in a traceback."""
    say(f"error: {problem}")
    os._exit(2)


if config:
    refuse("--config would not reach the jobs. Change the setting in params.yaml.")
try:
    PLAN = Plan(load_settings())
    # A cluster's node reads this file again, to run the one job that it was sent.
    STALE = Ledger(PLAN).stale() if workflow.is_main_process else set()
except InputError as error:
    refuse(error)

# Newer than every output, and never twice with the same content, so it forces a job to run.
FORCE = SCRATCH / "force"
if workflow.is_main_process:
    FORCE.parent.mkdir(parents=True, exist_ok=True)
    FORCE.write_text(str(time.time_ns()))
LOCK = FileLock(SCRATCH / "snakemake.lock")

# Snakemake believes any --cores. This resource holds the running threads to the real ones.
CPUS = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
THREADS, CLUSTER = PLAN.settings.runtime.threads, PLAN.settings.cluster
if "cpus" not in workflow.global_resources:
    widest = max((PLAN.processes(job.stage) for job in PLAN.jobs), default=1)
    workflow.register_resource("cpus", max(CPUS, THREADS * widest))


def asking(request, cpus, gpus=0, processes=1):
    memory = 1024 * request.memory_gb * processes
    resources = {"cpus": cpus, "mem_mb": memory, "runtime": request.minutes, "gpu": gpus}
    return resources | ({"nodes": 1} if processes > 1 else {})


def for_a_network(processes=1):
    """The regions that a job maps count against its memory, once for all its processes."""
    own = asking(CLUSTER.networks, THREADS * processes, processes * CLUSTER.gpus, processes)

    def mem_mb(wildcards, input):  # asked again when the job is due, and its regions exist
        stores = [*PLAN.imported_stores, *(Path(path).with_name("regions.h5") for path in input)]
        mapped = sum(path.stat().st_size for path in stores if path.exists())
        return own["mem_mb"] + 1024 * round(mapped / 2**30)

    return own | {"mem_mb": mem_mb}


LIGHT = asking(CLUSTER.others, cpus=1)

os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def receipts_for(folder):
    """The inputs of the job that fills `folder`. They count as old while its receipt is current."""

    def inputs(wildcards):
        try:
            job = PLAN.job(folder.format(**wildcards))
        except InputError as error:
            refuse(error)
        receipts = [f"{other.folder}/{RECEIPT}" for other in PLAN.upstream(job)]
        return [*receipts, FORCE] if job in STALE else ancient(receipts)

    return inputs


wildcard_constraints:
    gamma=r"\d[^/]*",
    model=r"(?!vda-\d)[^/]+",
    split="[^/]+",
    kind="vqa|dialog",
    task="captions|translation",


onstart:
    from vda.stages.check import preflight

    try:
        LOCK.acquire(blocking=False)
        preflight(PLAN, STALE)
    except Timeout:
        refuse("Another Snakemake run is at work in this project. Wait for it, or stop it.")
    except InputError as error:
        refuse(error)
