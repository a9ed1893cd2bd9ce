"""The tiny pipeline through a one-node SLURM that the test starts for itself.

It needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
"""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest

from helpers import ENVIRONMENT, free_port, sh, tables

pytestmark = pytest.mark.long

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/jobs.txt
MinJobAge=3600
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=12000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@pytest.fixture
def slurm(tmp_path_factory):
    """Its folder, whose bin/ has the commands that talk to it."""
    if os.geteuid() or not all(map(shutil.which, ("slurmctld", "slurmd", "munged", "sbatch"))):
        pytest.skip("this needs root, and SLURM's and munge's programs")
    folder, host = tmp_path_factory.mktemp("slurm"), socket.gethostname().partition(".")[0]
    config = folder / "slurm.conf"
    config.write_text(CONFIG.format(host=host, folder=folder, ports=[free_port(), free_port()]))
    (folder / "bin").mkdir()
    for name in ("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun"):
        script = f'#!/bin/sh\nSLURM_CONF={config} exec {shutil.which(name)} "$@"\n'
        (folder / "bin" / name).write_text(script)  # since the plugin clears SLURM_CONF
        (folder / "bin" / name).chmod(0o755)
    (folder / "munge.key").write_bytes(os.urandom(128))
    munge = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
    with ExitStack() as daemons:
        for command in (
            ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *munge],
            ["slurmctld", "-D", "-f", config],
            ["slurmd", "-D", "-f", config],
        ):
            daemons.callback(daemons.enter_context(subprocess.Popen(command)).terminate)
            time.sleep(2)
        yield folder


def test_tiny_runs_through_slurm(slurm, by_snakemake, tmp_path):
    sh(tmp_path, "vda", "init", ".", "--preset", "tiny")
    polling = ("--slurm-init-seconds-before-status-checks", 2, "--seconds-between-status-checks", 2)
    command = ("snakemake", "--profile", "profiles/slurm", *polling)
    no_accounting = ("--slurm-status-command", "squeue")
    sh(tmp_path, *command, *no_accounting, PATH=f"{slurm}/bin:{ENVIRONMENT['PATH']}")
    assert tables(tmp_path) == tables(by_snakemake)
    jobs = (slurm / "jobs.txt").read_text().splitlines()
    assert len(jobs) == len(list(tmp_path.glob("data/**/receipt.json")))
    asked = {
        re.search(r"JobState=(\w+).* TimeLimit=(\d+).*mem=(\w+)", job).groups() for job in jobs
    }
    assert asked == {("COMPLETED", "60", "4G"), ("COMPLETED", "20", "2G")}
