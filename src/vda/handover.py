"""Starting the warm process of `vda.warm`, and handing a command over to it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

SOCKET = "VDA_WARM_SOCKET"  # the environment variable with the socket's path
# A fork inherits no threads, so the server starts none. A job sets its own number.
NO_THREADS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MLFLOW_DISABLE_TELEMETRY": "1"}


def start() -> None:
    """Start the server for this process's later jobs. The server ends when this process does."""
    if sys.platform == "linux":  # elsewhere, some system libraries do not survive a fork
        os.environ[SOCKET] = f"{tempfile.mkdtemp(prefix='vda-')}/socket"
        lifeline, _ = os.pipe()  # the other end stays open here
        command = [sys.executable, "-P", "-m", "vda.warm"]
        subprocess.Popen(command, stdin=lifeline, env=os.environ | NO_THREADS)


def hand_over() -> int | None:
    """Run this command on the server and return its exit status, or None if no server is ready."""
    if not (path := os.environ.pop(SOCKET, None)):
        return None
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(path)
            if not server.recv(1):
                return None
        except OSError:
            return None
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(f"{json.dumps([sys.argv, str(Path.cwd()), dict(os.environ)])}\n".encode())
        status = server.recv(1)
    if not status:
        print("error: the job was killed. It may have run out of memory.", file=sys.stderr)
    return status[0] if status else 1
