"""Outputs that a later run may replace, unless the user has changed them."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from vda.errors import InputError
from vda.files import require_room, write_bytes


def require_replaceable(output: Path, command: str) -> str:
    """Returns the hash of the earlier output, or "" if there is none."""
    require_room(output)
    if not os.path.lexists(output):
        return ""
    with suppress(OSError, ValueError):
        sealed = _hash_file(output).read_text().split()
        if output.is_file() and (found := _sha256(output.read_bytes())) in sealed:
            return found
    raise InputError(
        f"{output} exists, and is not as `{command}` wrote it. Move it away, or name "
        "another place with --output."
    )


def write_sealed(output: Path, content: bytes, command: str) -> None:
    """Write an output and its hash.

    The hash file is written first and lists the old and the new hash, so an interruption between
    the two writes does no harm.
    """
    earlier = require_replaceable(output, command)  # again, since hours may have passed
    write_bytes(_hash_file(output), f"{_sha256(content)}\n{earlier}".encode())
    write_bytes(output.resolve(), content)


def remove_sealed(output: Path, command: str) -> None:
    if require_replaceable(output, command):
        output.unlink()
        _hash_file(output).unlink()


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _hash_file(output: Path) -> Path:
    """The hidden file with an output's hash, which shows whether the user has edited the output."""
    real = output.resolve()
    return real.with_name(f".{real.name}.vda")
