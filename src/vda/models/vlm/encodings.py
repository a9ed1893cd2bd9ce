"""Encoded images, kept in memory and on disk up to a limit."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from safetensors.torch import load_file, save
from torch import Tensor

from vda.files import write_bytes

IN_MEMORY, ON_DISK = 2**30, 10 * 2**30  # bytes


class Encodings:
    """A cache that stops growing when its folder is full.

    Eviction would not help, since an epoch visits each image once.
    """

    def __init__(self) -> None:
        self.folder: Path | None = None  # which parallel jobs may share
        self._recent: OrderedDict[str, Tensor] = OrderedDict()
        self._size = 0

    def get(self, key: str, compute: Callable[[], Tensor]) -> Tensor:
        if key not in self._recent:
            self._recent[key] = found = self._stored(key, lambda: compute().cpu().contiguous())
            self._size += found.nbytes
        self._recent.move_to_end(key)
        while self._size > IN_MEMORY and len(self._recent) > 1:
            self._size -= self._recent.popitem(last=False)[1].nbytes
        return self._recent[key]

    def _stored(self, key: str, compute: Callable[[], Tensor]) -> Tensor:
        if not self.folder:
            return compute()
        (path := self.folder / key[:2] / f"{key}.safetensors").parent.mkdir(
            parents=True, exist_ok=True
        )
        with FileLock(path.with_name("lock")):  # of parallel jobs, one computes and others wait
            if path.exists():
                return load_file(path)["encoded"]
            content = save({"encoded": (found := compute())})
            if _reserve(self.folder, len(content)):
                write_bytes(path, content)
        return found


def _reserve(folder: Path, size: int) -> bool:
    """Count `size` towards the folder's limit, if it still fits."""
    with FileLock(folder / "lock"):
        used = int((folder / "size").read_text()) if (folder / "size").exists() else 0
        if fits := used + size <= ON_DISK:
            write_bytes(folder / "size", str(used + size).encode())
    return fits
