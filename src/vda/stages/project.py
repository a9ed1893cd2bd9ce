"""`vda init`: a project in which both runners work."""

import io
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dulwich import porcelain
from ruamel.yaml import YAML

from vda.errors import InputError
from vda.files import require_room, write_bytes
from vda.formats.layout import discover, discover_glove, discover_unlabelled
from vda.settings import PARAMS, Settings
from vda.stages.check import describe, survey
from vda.stages.code import PACKAGE
from vda.stages.guard import require_safe
from vda.stages.plan import DETECTORS, IMPORTED, REGIONS, RESUME, SCRATCH, Plan
from vda.stages.runner import LINK

# A wheel carries the project's files inside the package; a checkout has them at its root.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
COPIED = (
    *("Snakefile", "dvc.yaml", "workflow/rules", "profiles", "data/README.md", "reports/README.md"),
    *("models/README.md", "workflow/envs", "workflow/plots"),
    *(".gitignore", ".dvcignore", ".dvc/.gitignore", ".dvc/config"),
)
KEPT = tuple(folder / ".gitkeep" for folder in (DETECTORS, IMPORTED, REGIONS))
# What the runners and MLflow write, beside the jobs' own outputs.
RECORDS = ("dvc.lock", "mlflow.db", f"{SCRATCH}/*", f"{RESUME}/*")
LOGS = re.compile(
    r"logs/(generate|detector|index|tokenize|(extract|split|noise|resolve|pretrain|transfer|dense"
    r"|evaluate|report|unlabelled|submit|pair|train)/.+)\.log"
)
OPTIONAL = ("train_captions", "val_captions", "train_relevance")  # no default job needs them
TRAININGS = ("pretrain", "transfer", "dense", "writing")
FEW = 2000  # training questions or rounds; with fewer, no word and no answer is too rare to keep


def create_project(folder: Path, preset: str, root: Path | None) -> list[str]:
    """Returns what was found under `root`. Nothing is written unless all is well."""
    _require_free_names(folder)
    if preset in ("small", "paper") and root is None:
        raise InputError(f"The {preset} preset is for real data. Add --data ROOT.")
    yaml = YAML()  # keeps the comments
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    params = yaml.load(TEMPLATE / PARAMS)
    if preset != "demo":
        _merge(params, _preset(preset))
    elif root:  # the demo's schedule suits the size of the scenes alone
        _merge(params, {stage: _preset("small")[stage] for stage in TRAININGS})
    found = _use_data(params, root.resolve(), folder.resolve()) if root else []
    if root and (params["stages"]["splits"] or params["stages"]["noise"]):
        found += _use_glove(params, root.resolve(), expected=preset == "paper")
    yaml.dump(params, text := io.BytesIO())
    plan = Plan(Settings.model_validate(YAML(typ="safe", pure=True).load(text.getvalue())))
    require_safe(plan, project=folder)

    for name in COPIED:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        copy = shutil.copytree if (TEMPLATE / name).is_dir() else shutil.copyfile
        copy(TEMPLATE / name, folder / name)
    for kept in KEPT:
        (folder / kept).parent.mkdir(exist_ok=True)
        (folder / kept).touch()
    if not (folder / ".git").exists():
        porcelain.init(str(folder))
    link_package(folder)
    write_bytes(folder / PARAMS, text.getvalue())
    return found


def _require_free_names(folder: Path) -> None:
    written = [folder / name for name in (PARAMS, *COPIED, LINK)]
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


def link_package(folder: Path) -> None:
    """Let DVC see the installed code. The link is this machine's own, so git ignores it."""
    link = folder / LINK
    if link.resolve() == PACKAGE:
        return
    if link.exists() and not link.is_symlink():
        raise InputError(f"{link} is a checkout's own code. Install that, with `make install`.")
    if link.exists() and not (link / "stages").is_dir():
        raise InputError(f"{link} is a link to something other than vda. Move it out of {folder}.")
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(PACKAGE, target_is_directory=True)
    if not (ignore := link.with_name(".gitignore")).exists():
        ignore.write_text(f"/{link.name}\n")


def _use_data(params: Any, root: Path, folder: Path) -> list[str]:
    """Point the settings at the files under `root`, and switch off what they cannot serve."""
    if folder.is_relative_to(root):
        raise InputError(
            f"{folder} lies within the data root, so its outputs would count as changed data. "
            "Choose a folder outside it."
        )
    if (outputs := (folder / "data").resolve()).is_relative_to(root):
        raise InputError(
            f"The pipeline fills {outputs}, which is within the data root. Move your files to "
            f"another folder, such as {folder / 'inputs'}, and name that with --data."
        )
    layout = discover(root)
    data, pictures = survey(root, layout)
    faulty = {
        role: path
        for role in OPTIONAL
        if (path := getattr(layout, role)) and (data.questions or data.dialogs)
        if any(problem.startswith(str(root / path)) for problem in data.problems)
    }
    if faulty:
        layout = replace(layout, **dict.fromkeys(faulty))
        data, pictures = survey(root, layout)
    data.require_sound()
    name = re.sub(r"^\W+|[^\w .+-]", "", root.name) or "data"
    _merge(
        params["data"], {"name": name, "root": str(root), "images": pictures, "files": vars(layout)}
    )
    _merge(params["unlabelled"], discover_unlabelled(root))
    if params["regions"]["weights"] == "scenes":
        _merge(params["regions"], _preset("small")["regions"])
    _merge(params["stages"], {"generate": [], "detector": []})
    if not pictures:
        _merge(params, {"regions": {"extractor": "none"}, "stages": {"shards": []}})
        params["stages"]["dialog_figures"].remove("regions")
    if data.questions and len(data.questions["train"].questions) < FEW:
        _merge(params, {"text": {"min_word_count": 1}, "split": {"min_answer_count": 1}})
    if data.dialogs and sum(len(dialog.rounds) for dialog in data.dialogs["train"].dialogs) < FEW:
        _merge(params["text"], {"min_word_count": 1})
    if not data.questions:
        _merge(params["stages"], {"splits": [], "vqa_tables": [], "vqa_figures": []})
        _merge(params["sweep"], {"vqa_models": []})
        every = [*params["sweep"]["from_scratch"], *params["sweep"]["transferred"]]
        _merge(params["sweep"], {"from_scratch": every, "transferred": []})
    if not data.dialogs:
        _merge(params["stages"], {"noise": [], "dialog_tables": [], "dialog_figures": []})
        _merge(params["sweep"], {"from_scratch": [], "transferred": []})
    if data.parallel:
        params["stages"]["writing"].append("translation")
    if not (data.questions or data.dialogs) and layout.has_captions and pictures:
        params["stages"]["writing"].append("captions")
    if not (data.questions or data.dialogs):
        _merge(
            params["stages"],
            {"claims": [], "pages": ["index"] if params["stages"]["writing"] else []},
        )
    left_out = [f"left out: {path}; `vda check` lists its problems" for path in faulty.values()]
    return [*describe(root, data, pictures), *left_out]


def _use_glove(params: Any, root: Path, *, expected: bool) -> list[str]:
    """Take the vectors that are as wide as the models' words, and say what became of them."""
    found, width = discover_glove(root), params["model"]["embedding"]
    if width in found:
        params["data"]["files"]["word_vectors"] = found[width]
        return [f"word vectors: {found[width]}"]
    if expected:
        return [
            f"word vectors: none, so words start at random, where the paper's baselines start from "
            f"GloVe. Run `vda download {root} glove`, and in params.yaml set "
            "data.files.word_vectors to glove.6B/glove.6B.300d.txt."
        ]
    return [
        f"left out: {found[other]}, since model.embedding is {width}. To use it, set that to "
        f"{other}, and name the file in data.files.word_vectors."
        for other in sorted(found)[-1:]
    ]


def _preset(name: str) -> dict[str, Any]:
    return YAML(typ="safe", pure=True).load(TEMPLATE / f"workflow/presets/{name}.yaml")


def _merge(params: Any, changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if key not in params or key == "overrides":
            params[key] = value
        elif isinstance(value, dict):
            _merge(params[key], value)
        elif isinstance(value, list):
            params[key][:] = value  # in place, to keep it on one line
        else:
            params[key] = value
