"""A folder for the chat page's uploads, which only the user can read and which ends with it."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def private_uploads() -> Iterator[None]:
    """Build the page inside it. From now on, `kill` and a closed terminal act as Ctrl+C does."""
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stays
            signal.signal(number, signal.default_int_handler)
    usual = tempfile.tempdir
    with tempfile.TemporaryDirectory(prefix="vda-chat-") as folder:
        # An upload arrives in Python's temporary folder, and then moves to Gradio's.
        tempfile.tempdir = os.environ["GRADIO_TEMP_DIR"] = folder
        try:
            yield
        finally:
            tempfile.tempdir = usual
