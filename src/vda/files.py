"""Writing and reading our own files. Equal content always gives equal bytes."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save

from vda.errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` once the file is complete."""
    partial = _partial_path(path)
    try:
        yield partial
        sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Like `atomic`, for a new folder, which the caller creates."""
    partial = _partial_path(path)
    try:
        yield partial
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _partial_path(path: Path) -> Path:
    """A hidden path next to `path`, unique to this process. Its folder is created."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".partial-{os.getpid()}-{path.name}")


def require_room(path: Path) -> None:
    if file := next(filter(Path.is_file, path.parents), None):
        raise InputError(f"{path} cannot be written, since {file} is a file. Choose another place.")


def sync(path: Path) -> None:
    """Wait until the file is on the disk. A network disk reports only now that it is full."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    """Write atomically. Libraries that write files themselves report a full disk inconsistently."""
    with atomic(path) as partial:
        partial.write_bytes(content)


def save_json(path: Path, content: Any, *, indent: int | None = None) -> None:
    write_bytes(path, f"{json.dumps(content, indent=indent)}\n".encode())


def load_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    risky = isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell


def hash_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def hash_of(content: Any) -> str:
    """The hash of any value that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def require_version(path: Path, found: object, supported: int) -> None:
    if found != supported:
        raise InputError(
            f"{path} has format version {found}, and this vda reads {supported}. Upgrade vda."
        )


@dataclass(frozen=True)
class Stored:
    """A dataclass kept as two files: its arrays in STEM.safetensors, all else in STEM.json."""

    def save(self, stem: Path) -> None:
        arrays = {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        save_json(
            stem.with_suffix(".json"), {k: v for k, v in vars(self).items() if k not in arrays}
        )
        content = save({k: np.ascontiguousarray(v) for k, v in arrays.items()})
        write_bytes(stem.with_suffix(".safetensors"), content)

    @classmethod
    def load(cls, stem: Path) -> Self:
        parts = load_file(stem.with_suffix(".safetensors")) | load_json(stem.with_suffix(".json"))
        try:
            return cls(**parts)
        except TypeError:
            raise InputError(
                f"{stem.parent} was written by another version of vda. Run the pipeline again."
            ) from None
