"""No job may remove or overwrite a file that the pipeline did not write.

A job replaces its whole folder, and its exports. The file `WRITTEN` in the folder lists the job's
own files, and the exports' hashes, since users edit reports. The receipt does not hold that list,
since users delete the receipt to make a job run again.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vda.errors import InputError
from vda.files import hash_of_file, load_json, require_room, save_json
from vda.models.names import function_file
from vda.pipeline.folders import CONTENTS, RECEIPT, REPORTS, RESUME, SCENES, SCRATCH
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import VERSION, read_receipt
from vda.pipeline.stage import Job
from vda.progress import say

WRITTEN = ".written.json"
EXPORTED = Path("reports/.written")  # the exports' hashes again, in case a job's folder is gone
OUTDATED = Path("reports/outdated")
UPGRADE = "Run `vda init .` in the project, which upgrades it and keeps your results."
# What file browsers, network disks and interrupted writes leave behind.
LITTER = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\._.+|\.nfs[0-9a-f]+|\.partial-\d+-.+")


def require_safe(plan: Plan, jobs: Iterable[Job] | None = None, project: Path = Path()) -> None:
    """Refuse if these jobs, by default all, would remove or overwrite something of the user's."""
    _require_inputs_apart(plan, project)
    if old := next((job for job in plan.jobs if is_outdated(project / job.folder)), None):
        raise InputError(f"{project / old.folder} was written by an earlier vda. {UPGRADE}")
    for job in plan.jobs if jobs is None else jobs:
        for path in job.folder, *job.exports:
            require_room(project / path)
        if found := _users_files(job, project):
            others = f" and {len(found) - 1:,} more" if found[1:] else ""
            raise InputError(
                f"`vda {job.command}` would replace {found[0]}{others}, which the pipeline did "
                f"not write, or which was edited since. {_how_to_fix(project)}."
            )


def list_written(folder: Path, names: Iterable[str], exports: Mapping[Path, Path]) -> None:
    """Record that the pipeline wrote these files in `folder`, and the hash of each export."""
    hashes = {path.as_posix(): _hash(file) for path, file in exports.items()}
    for name, digest in hashes.items():
        save_json(EXPORTED / name, digest)
    save_json(folder / WRITTEN, dict.fromkeys(sorted(names)) | hashes)


def is_outdated(folder: Path) -> bool:
    receipt = read_receipt(folder)
    return "recipe" in receipt and receipt.get("version") in range(VERSION)


def set_aside_unplanned(plan: Plan) -> None:
    """Move the reports of stages that were switched off, so that they do not look current."""
    planned = {path for job in plan.jobs for path in job.exports}
    listed = {Path(name): _loaded(EXPORTED / name) for name in contents(EXPORTED)}
    for folder in {path.parent for path in REPORTS.glob(f"*/{WRITTEN}")}:  # as after a clone
        names: Any = _loaded(folder / WRITTEN) or {}
        listed = {Path(name): digest for name, digest in names.items() if digest} | listed
    for path in sorted(listed.keys() - planned):
        if path.is_relative_to(OUTDATED.parent) and _hash(path) == (listed[path] or ""):
            place = OUTDATED / path.relative_to(OUTDATED.parent)
            if place.exists():
                place = place.with_stem(f"{place.stem}-{listed[path]!s:.8}")
            place.parent.mkdir(parents=True, exist_ok=True)
            path.replace(place)
            say(f"No stage makes {path} any more, so it is now {place}.")


def short_name(job: Job) -> str:
    return "-".join(job.folder.parts[1:])


def scratch_for(job: Job) -> Path:
    """The job's working folder. It is emptied without asking, so no user would choose its name."""
    return SCRATCH / f".partial-{short_name(job)}"


def _how_to_fix(project: Path) -> str:
    return f"Move your files to a folder that no job writes to, such as {project / 'inputs'}"


def _require_inputs_apart(plan: Plan, project: Path) -> None:
    places = [
        SCRATCH,
        RESUME,
        CONTENTS,
        *(path for job in plan.jobs for path in (job.folder, *job.exports)),
    ]
    real = {os.path.realpath(project / place): place for place in places}
    for key, path in _inputs(plan):
        if plan.settings.stages.generate and path.is_relative_to(SCENES):
            continue
        target = Path(os.path.realpath(project / os.path.expanduser(path)))  # noqa: PTH111
        if inside := [real[up] for up in map(str, (target, *target.parents)) if up in real]:
            raise InputError(
                f"{key} leads to {target}, and the pipeline replaces what is in "
                f"{project / inside[0]}. {_how_to_fix(project)}, and name the new place."
            )


def _inputs(plan: Plan) -> Iterator[tuple[str, Path]]:
    """Each setting that may name something of the user's, with its path."""
    settings = plan.settings
    data, regions, model = settings.data, settings.regions, settings.model
    yield "data.root", Path(data.root)
    under_the_root: list[tuple[str, str | None]]
    under_the_root = [(f"data.files.{r}", p) for r in vars(data.files) for p in data.files.files(r)]
    under_the_root += [("data.images", folder) for folder in data.images]
    under_the_root += [("unlabelled", settings.unlabelled.file(task)) for task in ("vqa", "dialog")]
    under_the_root += [("unlabelled.images", folder) for folder in settings.unlabelled.images]
    yield from ((key, Path(data.root, path)) for key, path in under_the_root if path)
    yield from (("regions.stores", store) for store in plan.imported_stores)
    named = {f"regions.{key}": getattr(regions, key) for key in ("weights", "config", "python")}
    named |= {f"companions.{key}": path for key, path in vars(settings.companions).items()}
    named |= {"model.text_encoder": model.text_encoder, "vlm.name": settings.vlm.name}
    for name, changes in model.overrides.items():
        named |= {
            f"model.overrides.{name}.{key}": changes.get(key) for key in ("text_encoder", "vlm")
        }
    paths = ((key, path) for key, path in named.items() if isinstance(path, str))
    yield from ((key, Path(function_file(path) or path)) for key, path in paths)


def _users_files(job: Job, project: Path) -> list[Path]:
    """The files that are where the job writes, and are not its own earlier output."""
    folder = project / job.folder
    if os.path.lexists(folder) and not folder.is_dir():
        return [folder]
    listed = _loaded(folder / WRITTEN)
    listed = listed | dict.fromkeys([RECEIPT, WRITTEN]) if isinstance(listed, dict) else {}

    def is_ours(export: Path) -> bool:
        if not (project / export).is_file():
            return not os.path.lexists(project / export)
        written = listed.get(export.as_posix()), _loaded(project / EXPORTED / export)
        return _hash(project / export) in written

    found = [folder / name for name in sorted(contents(folder)) if name not in listed]
    return found + [project / export for export in job.exports if not is_ours(export)]


def _hash(path: Path) -> str | None:
    return hash_of_file(path) if path.is_file() else None


def contents(folder: Path) -> Iterator[str]:
    """The files and the links below `folder`, hidden ones too."""
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        below = Path(parent).relative_to(folder)
        yield from ((below / n).as_posix() for n in files + links if not LITTER.fullmatch(n))


def _loaded(path: Path) -> object:
    with suppress(OSError, ValueError):
        return load_json(path)
    return None
