"""A job's code: the files that it imports, hashed without comments, docstrings and messages."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from vda.files import hash_of, hash_of_file
from vda.pipeline.digests import Digests
from vda.pipeline.folders import OWN
from vda.runs import ModelName, Run

PACKAGE = Path(__file__).resolve().parents[1]
ROOTS = (OWN, Path())  # where the user's helper modules are
# These decide which job runs and how it is reported, never what it computes.
NOT_FOLLOWED = (
    *(
        "vda.errors",
        "vda.files",
        "vda.network",
        "vda.progress",
        "vda.read_ahead",
        "vda.runs",
        "vda.settings",
        "vda.versions",
    ),
    *("vda.pipeline", "vda.models.catalog", "vda.extractors.catalog"),
)
# The modules of vda.datasets that a job needs even if it reads none of the user's tables.
SHARED_BY_ALL = ("options", "pickles", "pictures", "words")


class ModelCode(NamedTuple):
    takes: list[str]  # the names of its constructors' arguments
    modules: list[str]  # the modules where its code starts; a user's module is a path
    preparing: list[str]  # the same for the code that prepares its sentences and images
    depends_on: list[str]  # outside files
    reads_regions: bool


class Code:
    def __init__(self, digests: Digests) -> None:
        self._digests = digests
        self._read: dict[Path, tuple[str, list[Path]]] = {}
        self._models: dict[str, ModelCode] = {}

    def digest(self, modules: Iterable[str], readers: bool = True) -> str:
        return self.hash_of(self.files(modules, readers))

    def hash_of(self, files: Iterable[Path]) -> str:
        """The hash of these source files, which is the same wherever the package is installed."""
        return hash_of({_label(path): self._file(path)[0] for path in files})

    def files(self, modules: Iterable[str], readers: bool = True) -> set[Path]:
        """The files of `modules`, and all files of the package and the project that they import."""
        waiting = [Path(m) if m.endswith(".py") else _in_the_package(m) for m in modules]
        found: set[Path] = set()
        while waiting:
            path = waiting.pop()
            if path and path not in found and path.is_file() and (readers or not _is_reader(path)):
                found.add(path)
                waiting += self._file(path)[1]
        return found

    def of_model(self, run: Run) -> ModelCode:
        """Describe a model's code.

        This loads torch, so it is cached until a model's code changes.
        """
        own = f"{OWN}/{ModelName.of(run.model).plain}.py"
        if (key := f"model:{run.task}/{run.design}") not in self._models:
            stamp = [self.digest(["vda.models.catalog", own]), *ModelCode._fields]
            found = self._digests.remembered(key, stamp, lambda: _described(run))
            self._models[key] = ModelCode(*found)
        return self._models[key]

    def _file(self, path: Path) -> tuple[str, list[Path]]:
        """A source file's hash, and the files that it needs."""
        if path not in self._read:
            if path.suffix != ".py":
                return self._digests.file(path), []
            digest, imports = self._digests.of_file(path, _parsed, "meaning:")
            needed = [file for line in imports for file in self._imported(path, *line) if file]
            templates = map(path.with_suffix, (".html", ".css"))  # if it has any
            self._read[path] = digest, [*needed, *templates]
        return self._read[path]

    def _imported(self, by: Path, module: str, name: str, level: int) -> Iterator[Path | None]:
        """What `from module import name` reads, where `level` counts the dots before `module`."""
        parts = [part for part in (*module.split("."), name) if part]
        if not level and parts[0] == "vda":
            yield self._of_the_package(module, name)
        elif not by.is_relative_to(PACKAGE):
            for root in by.parents[level - 1 : level] if level else {*ROOTS, *by.parents[:2]}:
                yield from (_module_at(root.joinpath(*parts[:n])) for n in range(len(parts) + 1))

    def _of_the_package(self, module: str, name: str) -> Path | None:
        if any(f"{module}.{name}.".startswith(f"{skipped}.") for skipped in NOT_FOLLOWED):
            return None
        file = _in_the_package(f"{module}.{name}") or _in_the_package(module)
        if file and file.name == "__init__.py":  # such as vda.nn, which only re-exports names
            _, reexported = self._digests.of_file(file, _parsed, "meaning:")
            sources = (source for source, its_name, _ in reexported if name and its_name == name)
            return next(map(_in_the_package, sources), file)
        return file


def _is_reader(path: Path) -> bool:
    return path.is_relative_to(PACKAGE / "datasets") and path.stem not in SHARED_BY_ALL


@cache
def _in_the_package(module: str) -> Path | None:
    return _module_at(PACKAGE.joinpath(*module.split(".")[1:]))


def _module_at(stem: Path) -> Path | None:
    """A module's file. Case must match on every file system, since CLUB is not club.py."""
    files = (stem / "__init__.py", Path(f"{stem}.py"))
    return next((file for file in files if file.is_file() and file in file.parent.iterdir()), None)


def _label(path: Path) -> str:
    return (path.relative_to(PACKAGE.parent) if path.is_absolute() else path).as_posix()


def _parsed(path: Path) -> tuple[str, list[tuple[str, str, int]]]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # running the file will report the error
        return hash_of_file(path), []
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(alias.name, "", 0) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [(node.module or "", alias.name, node.level) for alias in node.names]
    return hash_of(_without_wording(tree)), imports


def _without_wording(node: Any) -> Any:
    """The syntax tree without docstrings and error messages. `ast.dump` differs between Pythons."""
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        return ["Raise", _without_wording(node.exc.func)]
    if isinstance(node, list):
        return [_without_wording(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {
        name: _without_wording(value) for name, value in ast.iter_fields(node) if value is not None
    }
    return [type(node).__name__, {name: value for name, value in fields.items() if value != []}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _described(run: Run) -> ModelCode:
    from vda.models.catalog import find

    blueprint = find(run.task, run.design, OWN)
    kind, own = blueprint.kind, str(blueprint.own)

    def modules(*things: Any) -> list[str]:
        return sorted({t.__module__ if t.__module__.startswith("vda.") else own for t in things})

    return ModelCode(
        list(blueprint.parameters),
        modules(type(blueprint), kind, *blueprint.parts.values()),
        modules(kind.prepare_sentences, kind.prepare_picture, kind.use_cache),
        [*map(str, [named] if isinstance(named := kind.depends_on, str | Path) else named)],
        "regions" in kind.asks_for,
    )
