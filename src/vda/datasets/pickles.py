"""Reads pickles of plain values and arrays. A pickle that would run other code is refused."""

import pickle
from pathlib import Path
from typing import Any

from vda.datasets.records import readable
from vda.errors import InputError

_ALLOWED = {
    ("_codecs", "encode"),
    ("collections", "OrderedDict"),
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}


class _Restricted(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        current = module.replace("numpy.core", "numpy._core")
        if (current, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it would call {module}.{name}")
        return super().find_class(current, name)


def read_pickle(path: Path) -> Any:
    with readable(path), path.open("rb") as file:
        try:
            return _Restricted(file, encoding="latin1").load()  # as Python 2's arrays need
        except Exception as error:  # a damaged pickle can raise anything
            raise InputError(
                f"{path} is not a complete pickle of plain data ({error}). Download it again."
            ) from None
