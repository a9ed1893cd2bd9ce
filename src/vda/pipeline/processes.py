"""Giving a job GPUs of its own, and running it in several processes."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from multiprocessing.queues import SimpleQueue
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from torch import multiprocessing

from vda.errors import InputError, VdaError
from vda.progress import say
from vda.training.distributed import joined

VISIBLE = "CUDA_VISIBLE_DEVICES"


@contextmanager
def own_gpus(wanted: int, device: str) -> Iterator[bool]:
    """Wait for GPUs that no other job of this user holds, and hide the rest. False on a CPU."""
    count = 0 if device == "cpu" else torch.cuda.device_count()  # which does not start CUDA
    if not count:
        yield False
        return
    if wanted > count:
        raise InputError(
            f"params.yaml asks for {wanted} processes, and this host has {count} GPUs. "
            "Lower the number of processes."
        )
    names = os.environ[VISIBLE].split(",") if VISIBLE in os.environ else map(str, range(count))
    gpus, waiting = list(names)[:count], False
    while True:
        with ExitStack() as locks:
            if len(held := _lock_gpus(gpus, wanted, locks)) == wanted:
                os.environ[VISIBLE] = ",".join(held)
                yield True
                return
        if not waiting:
            say("waiting for a free GPU")
        waiting = True
        time.sleep(1 + os.getpid() % 10 / 10)  # so that two waiting jobs do not collide for ever


def _lock_gpus(gpus: list[str], wanted: int, locks: ExitStack) -> list[str]:
    """Lock up to `wanted` free GPUs.

    SLURM numbers each job's GPUs from 0, so a lock's name includes the SLURM job id.
    """
    prefix = f"vda-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'host')}-gpu-"
    held: list[str] = []
    for gpu in gpus:
        if len(held) < wanted:
            lock = FileLock(Path(tempfile.gettempdir(), prefix + gpu.replace("/", "-")), timeout=0)
            with suppress(Timeout):
                locks.enter_context(lock)
                held.append(gpu)
    return held


def in_processes(size: int, function: Callable[[], None], on_gpus: bool) -> None:
    """Call `function` in `size` new processes that train together. It must be picklable."""
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # DDP warns of a search that it needs
    errors = multiprocessing.get_context("spawn").SimpleQueue()
    with tempfile.TemporaryDirectory() as folder:
        try:
            arguments = (size, function, Path(folder, "rendezvous"), on_gpus, errors)
            multiprocessing.spawn(_worker, arguments, size)
        except (multiprocessing.ProcessExitedException, multiprocessing.ProcessRaisedException):
            if errors.empty():
                raise
            raise errors.get() from None


def _worker(
    rank: int,
    size: int,
    function: Callable[[], None],
    rendezvous: Path,
    on_gpus: bool,
    errors: "SimpleQueue[Exception]",
) -> None:
    """One of the training processes. Only the first one prints to stderr."""
    with (
        Path(os.devnull).open("w") as nowhere,
        redirect_stderr(nowhere if rank else sys.stderr),
        joined(rank, size, rendezvous, torch.device("cuda" if on_gpus else "cpu")),
    ):
        try:
            function()
        except (VdaError, OSError) as error:
            errors.put(error)
            os._exit(1)
