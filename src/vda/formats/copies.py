"""Pictures that are the same under another name."""

from collections.abc import Collection
from hashlib import sha256
from pathlib import Path


def same_as(root: Path, known: Collection[str], keys: Collection[str]) -> set[str]:
    """Those of `keys` that are among the `known`, or whose file is a copy of one of theirs."""

    def digest(key: str) -> bytes:
        return sha256((root / key).read_bytes()).digest()

    sizes = {(root / key).stat().st_size for key in known}
    suspects = [key for key in keys if (root / key).stat().st_size in sizes]
    digests = set(map(digest, known))
    return {key for key in suspects if digest(key) in digests}
