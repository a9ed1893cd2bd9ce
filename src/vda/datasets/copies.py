"""Pictures that are the same under another name."""

from collections.abc import Collection
from pathlib import Path

from vda.datasets.embedded import embedded_name
from vda.files import hash_of_file


def same_as(root: Path, known: Collection[str], keys: Collection[str]) -> set[str]:
    """Those of `keys` that are among the `known`, or whose file is a copy of one of theirs."""
    named = {*known}.intersection(keys)  # an embedded picture is known by its contents already
    known, keys = ([key for key in some if not embedded_name(Path(key))] for some in (known, keys))
    sizes = {(root / key).stat().st_size for key in known}
    suspects = [key for key in keys if (root / key).stat().st_size in sizes]
    digests = {hash_of_file(root / key) for key in known}
    return named | {key for key in suspects if hash_of_file(root / key) in digests}
