"""What a runner tells its jobs: the settings that it started with, and its own process.

So an edit of params.yaml during a run cannot mix two experiments, and no job outlives its runner.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import psutil

from vda.files import load_json, save_json
from vda.pipeline.folders import SCRATCH
from vda.progress import say
from vda.settings.loading import params_text

VARIABLE = "VDA_LAUNCH"  # names the file for the jobs of Snakemake
OF_SNAKEMAKE, OF_DVC = SCRATCH / "snakemake.json", SCRATCH / "dvc.json"


class Launch(NamedTuple):
    params: str
    runner: list[float] | None = None  # its process id and start time, if it is on this machine
    skips: bool = False  # whether a job that turns out to be up to date does nothing


def announce(path: Path, params: str, runner: psutil.Process | None, skips: bool = False) -> None:
    save_json(path, Launch(params, _identity(runner), skips))


def this_launch() -> Launch:
    """The launch of the runner that started this job. Without one, the current params.yaml."""
    with suppress(OSError, ValueError, TypeError):
        if named := os.environ.get(VARIABLE):
            return Launch(*load_json(Path(named)))
        if (runner := dvc()) and (found := Launch(*load_json(OF_DVC))).runner == _identity(runner):
            return found
    return Launch(params_text())


def dvc() -> psutil.Process | None:
    """The DVC process that started this process, if there is one."""
    with suppress(psutil.Error):
        for above in psutil.Process().parents() if "DVC_ROOT" in os.environ else ():
            if any(Path(word).stem == "dvc" for word in above.cmdline()[:3]):
                return above
    return None


def end_with(runner: list[float]) -> None:
    """Make this process and its children end when the runner does. Checkpoints are kept."""

    def is_alive() -> bool:
        with suppress(psutil.Error):
            process = psutil.Process(int(runner[0]))
            return _identity(process) == runner and process.status() != psutil.STATUS_ZOMBIE
        return False

    def watch() -> None:
        while is_alive():
            time.sleep(0.5)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        with suppress(OSError):
            say("error: the runner has ended, so this job stops. Run it again to resume.")
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def _identity(process: psutil.Process | None) -> list[float] | None:
    """A process's id and start time. The time counts from boot, since the clock may be changed."""
    return process and [process.pid, round(process.create_time() - psutil.boot_time(), 1)]
