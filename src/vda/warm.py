"""Starting jobs fast, as forks of one process that has imported torch and the other libraries.

Those imports take longer than most jobs of a small run. A `vda` command hands its arguments and its
streams to that process, and exits with the fork's status. No other part of `vda` is loaded
beforehand, so a job still runs the code that its recipe has hashed.
"""

import gc
import json
import os
import select
import shutil
import signal
import socket
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

from vda.handover import SOCKET

LIBRARIES = (
    *("torchvision", "h5py", "tokenizers", "pydantic.main", "typer"),
    *("pandas", "matplotlib.figure", "matplotlib.backends.backend_agg", "ruamel.yaml", "filelock"),
    "mlflow.store.tracking.sqlalchemy_store",
)


def _serve(path: Path) -> None:
    gc.disable()
    if import_module("torch").cuda.device_count():  # CUDA does not survive a fork
        return
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))  # in a folder that only this user can open
        server.listen()  # from here on, waiting is quicker for a job than importing
        for name in LIBRARIES:
            import_module(name)
        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while sys.stdin not in select.select([sys.stdin, server], [], [])[0]:
            with server.accept()[0] as client:
                if os.fork() == 0:
                    server.close()
                    _run_for(client)


def _run_for(client: socket.socket) -> None:
    status = 1
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        client.sendall(b".")  # ready
        for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
            os.dup2(stream, number)
        sys.argv, folder, environment = json.loads(client.makefile().readline())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        Thread(target=lambda: client.recv(1) or os._exit(1), daemon=True).start()  # if it is killed
        from vda.cli import main

        main()
    except SystemExit as stopped:
        if isinstance(stopped.code, str):
            print(stopped.code, file=sys.stderr)
        else:
            status = (stopped.code or 0) % 256
    except Exception:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            client.sendall(bytes([status]))
        os._exit(status)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, OSError):  # then jobs start as usual
        _serve(Path(os.environ[SOCKET]))
    shutil.rmtree(Path(os.environ[SOCKET]).parent)
    os._exit(0)
