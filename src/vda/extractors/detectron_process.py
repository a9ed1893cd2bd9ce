"""Extracting a shard with detectron2, which runs in its own Python environment.

That Python runs this file. It can import `vda`, but no other package of our environment.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from vda.errors import InputError, VdaError

CREATE = "micromamba create --yes --prefix ./.conda/detectron2 --file workflow/envs/detectron2.yaml"


def interpreter(name: str) -> str:
    if not (found := shutil.which(Path(name).expanduser())):
        raise InputError(
            f"params.yaml: regions.python is {name}, which is missing. Name the Python of an "
            f"environment with detectron2, or create one: {CREATE}"
        )
    return found


def extract_elsewhere(python: str, request: dict[str, Any]) -> None:
    """Run `_extract` in the other Python. `request` holds its arguments."""
    from vda.datasets.pictures import UnreadableError

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "vda").symlink_to(Path(__file__).resolve().parents[1])
        (message := Path(folder, "message")).touch()
        status = subprocess.run(
            [interpreter(python), "-s", "-W", "ignore:pkg_resources", "-m", __name__, str(message)],
            input=json.dumps(request).encode(),
            env=os.environ | {"PYTHONPATH": folder},
        ).returncode
        if text := message.read_text():
            problem, unreadable = json.loads(text)
            if unreadable:
                raise UnreadableError({Path(path): why for path, why in unreadable})
            raise (InputError if status == InputError.exit_status else VdaError)(problem)
    if status:
        raise VdaError(f"detectron2 stopped with status {status}. Its own message is above.")


def _extract(
    regions: dict[str, Any],
    runtime: dict[str, Any],
    root: str,
    keys: list[str],
    path: str,
    label: str,
) -> None:
    try:
        from filelock import FileLock

        from vda.extractors import detectron
        from vda.extractors.extraction import extract_shard
        from vda.extractors.extractor import Selection
        from vda.ops.devices import prepare
    except ModuleNotFoundError as error:
        raise InputError(
            f"params.yaml: regions.python lacks {error.name}. Create its environment: {CREATE}"
        ) from None

    device, name, weights = prepare(**runtime), regions["config"], regions["weights"]
    config = detectron.read_config(name)
    file = detectron.zoo_weights(name) if weights == "zoo" else Path(weights).expanduser()
    select = Selection(regions["least"], regions["most"], regions["threshold"])
    extractor = detectron.Detectron2Extractor(
        detectron.load_detector(config, file), config, select, regions["short_side"], device
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):  # this process may still run when its job is restarted
        extract_shard(
            extractor, Path(root), keys, Path(path), most=select.most, device=device, label=label
        )


if __name__ == "__main__":
    try:
        _extract(**json.load(sys.stdin))
    except (VdaError, OSError) as error:
        pictures = list(getattr(error, "reasons", {}).items())
        Path(sys.argv[1]).write_text(json.dumps([error, pictures], default=str))
        sys.exit(getattr(error, "exit_status", 1))
