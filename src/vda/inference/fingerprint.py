"""One hash of all that decides a model's replies, apart from what it is asked."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import vda
from vda.datasets.pictures import files_under
from vda.files import hash_of, hash_of_file
from vda.inference.answerer import Answerer
from vda.models.own import PREFIX
from vda.ops.devices import device_of
from vda.training.model_folder import VLM, load_card


def fingerprint(
    answerer: Answerer, folder: Path, with_imports: Callable[[list[str]], set[Path]]
) -> str:
    """`folder` is what the model was loaded from: a path, or a name on the hub.

    `with_imports` gives some of the user's Python files with those that they import or open.
    """
    model = answerer.replies.model
    modules = {type(part).__module__ for part in model.modules()}
    own = [str(sys.modules[name].__file__) for name in modules if name.startswith(PREFIX)]
    declared = [model.depends_on] if isinstance(model.depends_on, str | Path) else model.depends_on
    base = load_card(folder).architecture.get(VLM) if (folder / "model.json").is_file() else None
    paths = [folder, *map(Path, [*declared, base] if base else declared)]
    code = [*with_imports(own), *Path(vda.__file__).parent.rglob("*.py")]
    return hash_of(
        {
            "files": [*map(_contents, paths)],
            "pretrained": model.pinned_arguments() or model.pretrained_fingerprint(),
            "code": sorted(map(hash_of_file, code)),
            "libraries": [version("torch"), version("transformers")],
            "run as": [answerer.task, device_of(model).type, str(model.precision)],
        }
    )


def _contents(path: Path) -> dict[str, str]:
    """Of a file, or of each file in a folder. A name on the hub has none."""
    files = files_under(path) if path.is_dir() else filter(Path.is_file, [path])
    return {file.relative_to(path).as_posix(): hash_of_file(file) for file in files}
