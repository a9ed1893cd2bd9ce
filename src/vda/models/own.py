"""A model that the user wrote, in a file of its own."""

import inspect
import os
import sys
import traceback
from collections.abc import Collection
from pathlib import Path
from types import ModuleType
from typing import Any

from vda.errors import InputError

PREFIX = "vda_own_"  # of the module name of a user's file
_roots: list[str] = []  # where the last file's helpers were looked for
_helpers: list[str] = []  # and the modules that were found there


def own_class(path: Path, bases: tuple[type, ...], ours: Collection[str]) -> Any:
    """The one subclass of `bases` that the user's file defines. Its code is run."""
    if not path.is_file():
        raise InputError(
            f"params.yaml names the model {path.stem!r}. Choose from {', '.join(ours)}, "
            f"or write {path}."
        )
    module = imported(path)
    found = {
        kind
        for _, kind in inspect.getmembers(module, inspect.isclass)
        if issubclass(kind, bases) and kind.__module__ == module.__name__
    }
    if len(found) != 1:
        wanted = " or ".join(f"vda.nn.{base.__name__}" for base in bases)
        raise InputError(f"{path} defines {len(found)} subclasses of {wanted}. Define one.")
    return found.pop()


def fault_in(path: Path, error: Exception) -> InputError:
    return InputError(f"{described_fault(path, error)}. Fix it there.")


def described_fault(path: Path, error: Exception) -> str:
    """Describe an error from the user's code, with its line in that file or in a helper."""
    roots = path.absolute().parents[:2]

    def is_user_file(file: str) -> bool:
        return any(root in Path(file).absolute().parents[:2] for root in roots) and file[0] != "<"

    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    places += [(error.filename or "<", error.lineno)] if isinstance(error, SyntaxError) else []
    file, line = [(str(path), 1), *(place for place in places if is_user_file(place[0]))][-1]
    return f"{os.path.relpath(file)}, line {line}: {type(error).__name__}: {error}"


def imported(path: Path) -> ModuleType:
    """Import the user's file.

    It may import files from its own folder and the parent folder. Installed packages come first.
    """
    for name in _helpers:  # they may be another project's, or have been edited
        sys.modules.pop(name, None)
    sys.path[:] = [root for root in sys.path if root not in _roots]
    roots = path.absolute().parent, path.absolute().parent.parent
    _roots[:] = [str(root) for root in roots if str(root) not in sys.path]
    sys.path += _roots

    module = sys.modules[PREFIX + path.stem] = ModuleType(PREFIX + path.stem)
    module.__file__, module.__package__ = str(path), roots[0].name
    before, caching = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # cached bytecode can hide an edit made within the same second
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise fault_in(path, error) from None
    finally:
        sys.dont_write_bytecode = caching
        local = {file.stem for root in roots for file in root.iterdir()}
        _helpers[:] = [name for name in sys.modules.keys() - before if name.split(".")[0] in local]
    return module
