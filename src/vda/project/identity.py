"""The cache of a model's replies, which is no longer used once the model has changed."""

import os
import time
from contextlib import suppress
from pathlib import Path

from vda.asking.requests import Responder
from vda.asking.store import Store
from vda.datasets.pictures import files_under
from vda.files import hash_of, load_json, save_json
from vda.models.names import function_file
from vda.pipeline.code import Code
from vda.pipeline.digests import Digests
from vda.pipeline.opened import opened_by

SECONDS_BETWEEN_CHECKS = 1.0


def folder_of_code(name: str) -> Path:
    """The folder within which the code of the model with this name is watched."""
    file = Path(os.path.abspath(function_file(name) or "."))  # noqa: PTH100 (links stay links)
    return Path() if file.is_relative_to(Path.cwd()) else file.parent


class Identity:
    """A model's fingerprint.

    Create it just after opening the model, and open and run the model inside `watching`.
    """

    def __init__(self, model: Responder) -> None:
        self._digests = Digests(Path(os.devnull))  # with no cache, since there may be no project
        code = Code(self._digests)
        own = code.files(name for name in model.modules() if name.endswith(".py"))
        ours = code.files((name for name in model.modules() if not name.endswith(".py")), False)
        self._own, self._checked = own, -SECONDS_BETWEEN_CHECKS
        self.fingerprint = hash_of(
            {
                "facts": model.facts(),
                "files": [*map(self._contents, model.files())],
                "code": [code.hash_of(ours), sorted(map(self._digests.file, own))],
                "opened": sorted(self._opened().values()),
            }
        )
        self._path: Path | None = None
        self._record: Path | None = None
        self._recorded: dict[str, str] = {}

    def store(self, path: Path) -> Store:
        """Open the cache of replies. A file next to it lists what the user's code opened."""
        self._path, self._record = path, path.with_name(f"{path.name}.opened")
        with suppress(OSError, ValueError):
            self._recorded = load_json(self._record)
        if any(self._digest(Path(name)) != was for name, was in self._recorded.items()):
            self.remove_store()
        return Store(path, self.fingerprint, self._note_at_times)

    def remove_store(self) -> None:
        for path in filter(None, (self._path, self._record)):
            path.unlink(missing_ok=True)
        self._recorded = {}

    def note_opened_files(self) -> None:
        if self._record and (found := self._opened() | self._recorded) != self._recorded:
            save_json(self._record, found)
            self._recorded = found
        self._checked = time.monotonic()

    def _note_at_times(self) -> None:
        if time.monotonic() - self._checked > SECONDS_BETWEEN_CHECKS:
            self.note_opened_files()

    def _opened(self) -> dict[str, str]:
        files = filter(Path.is_file, opened_by(self._own))
        return {str(path.absolute()): self._digest(path) for path in files}

    def _digest(self, path: Path) -> str:
        return self._digests.file(path) if path.is_file() else ""

    def _contents(self, path: Path) -> dict[str, str]:
        """The hash of a file, or of each file in a folder."""
        files = files_under(path) if path.is_dir() else filter(Path.is_file, [path])
        return {file.relative_to(path).as_posix(): self._digest(file) for file in files}
