"""`vda init`: creating a project that both Snakemake and DVC can run."""

import os
import re
from pathlib import Path

from dulwich import porcelain

from vda.datasets.dialogs import read_dialogs
from vda.datasets.once import reading_once
from vda.datasets.vispro import read_vispro
from vda.errors import InputError
from vda.files import require_room, write_bytes
from vda.pipeline.dvc_file import DVC_FILE, dvc_text
from vda.pipeline.folders import DETECTORS, IMPORTED, REGIONS, RESUME, SCRATCH
from vda.pipeline.guard import require_safe
from vda.pipeline.stage import PLACEHOLDER
from vda.pipeline.table import STAGES, planned
from vda.project.own_data import use_data, use_glove
from vda.project.presets import TEMPLATE, dumped, preset_params
from vda.project.survey import Choices
from vda.settings.loading import PARAMS, read_yaml
from vda.settings.schema import Settings

COPIED = (
    *("Snakefile", "profiles/default/config.yaml", "profiles/slurm/config.yaml"),
    *("data/README.md", "reports/README.md", "models/README.md"),
    *("workflow/envs/detectron2.yaml", "workflow/plots/noise.json"),
    *(".gitignore", ".dvcignore", ".dvc/.gitignore", ".dvc/config"),
)
KEPT = [folder / ".gitkeep" for folder in (DETECTORS, IMPORTED, REGIONS)]
# What the runners and MLflow write, besides the jobs' own outputs.
RECORDS = ("dvc.lock", "mlflow.db", f"{SCRATCH}/*", f"{RESUME}/*")
LOGS = re.compile("|".join(PLACEHOLDER.sub(".+", stage.log) for stage in STAGES))


def project_files() -> dict[Path, bytes]:
    """The contents of every file of a new project, except params.yaml."""
    files = {Path(name): (TEMPLATE / name).read_bytes() for name in COPIED}
    return files | dict.fromkeys(KEPT, b"") | {DVC_FILE: dvc_text().encode()}


@reading_once()
def create_project(
    folder: Path, preset: str, root: Path | None, choices: Choices, companions: dict[str, Path]
) -> list[str]:
    """Returns what was found under `root`. Nothing is written unless every check passes."""
    _require_free_names(folder)
    if preset in ("small", "paper") and root is None:
        raise InputError(f"The {preset} preset is for real data. Add --data ROOT.")
    if root is None and (choices != Choices() or companions):
        raise InputError("Every option except --preset describes data. Add --data ROOT.")
    params = preset_params(preset, own_data=root is not None)
    for key, path in companions.items():
        (read_vispro if key == "pronouns" else read_dialogs)(path)
        params["companions"][key] = str(path.resolve())
    found = use_data(params, root.resolve(), folder.resolve(), choices, preset) if root else []
    if root and (params["stages"]["splits"] or params["stages"]["noise"]):
        found += use_glove(params, root.resolve(), expected=preset == "paper")
    if companions and not params["stages"]["noise"]:
        raise InputError(
            f"{root} has no dialogs. Leave out --more-dialogs, --answers and --pronouns."
        )
    text = dumped(params)
    require_safe(planned(Settings.model_validate(read_yaml(text))), project=folder)

    for name, content in project_files().items():
        write_bytes(folder / name, content)
    if not (folder / ".git").exists():
        porcelain.init(str(folder))
    write_bytes(folder / PARAMS, text.encode())
    return found


def _require_free_names(folder: Path) -> None:
    written = [folder / name for name in (PARAMS, DVC_FILE, *COPIED)]
    clashes = [path for path in written if os.path.lexists(path)]
    clashes += [path for pattern in RECORDS for path in folder.glob(pattern)]
    logs = folder.glob("logs/**/*.log")
    clashes += [path for path in logs if LOGS.fullmatch(path.relative_to(folder).as_posix())]
    if clashes:
        raise InputError(
            f"{clashes[0]} exists already, and a project writes there. Choose a new folder, or "
            f"move it out of {folder.resolve()}."
        )
    for path in *written, *(folder / kept for kept in KEPT):
        require_room(path)
