"""A command that a warm process runs behaves as one that runs by itself."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from vda.handover import SOCKET

from helpers import ENVIRONMENT, edit_params, sh

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or torch.cuda.is_available(), reason="jobs start cold here"
)

OWNER = (
    f"import os, vda.handover as h; h.start(); print(os.environ['{SOCKET}'], flush=True); input()"
)
WAITS = """
import os, sys, time
from pathlib import Path

if "WORDS" in os.environ:
    sys.exit(os.environ["WORDS"])
Path("pid.new").write_text(str(os.getpid()))
Path("pid.new").rename("pid")
time.sleep(600)
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_streams_status_environment_and_death_pass_through(vda, tmp_path):
    vda("init", tmp_path, "--preset", "tiny")
    (tmp_path / "models/waits.py").write_text(WAITS)
    edit_params(tmp_path, {"sweep.from_scratch": ["waits"]})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER], env=ENVIRONMENT, **pipes) as owner:
        path = Path(owner.stdout.readline().strip())
        warm = {SOCKET: str(path)}
        until(path.exists)
        assert sh(tmp_path, "vda", "generate", **warm) == "wrote data/scenes\n"
        assert sh(tmp_path, "vda", "tokenize", status=2, **warm) == sh(
            tmp_path, "vda", "tokenize", status=2
        )
        assert sh(tmp_path, "vda", "detector", status=1, WORDS="no more", **warm) == "no more\n"

        with subprocess.Popen(["vda", "detector"], cwd=tmp_path, env=ENVIRONMENT | warm) as command:
            until((tmp_path / "pid").exists)
            command.kill()
        fork = int((tmp_path / "pid").read_text())
        assert fork != command.pid
        until(lambda: not Path(f"/proc/{fork}").exists())
        owner.kill()
    until(lambda: not path.parent.exists())
    assert sh(tmp_path, "vda", "index", **warm) == "wrote data/pictures\n"
