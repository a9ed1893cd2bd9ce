"""No job may remove or overwrite a file that the pipeline did not write.

A job replaces its folder as a whole, and its exports. The folder lists its own files in `WRITTEN`,
and the exports' hashes, since people edit reports. The receipt cannot hold that list, since
Snakemake deletes it before the job starts.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from vda.errors import InputError
from vda.files import load_json, require_room, save_json
from vda.stages.digests import Digests
from vda.stages.plan import RECEIPT, RESUME, SCENES, SCRATCH, Job, Plan

WRITTEN = ".written.json"
SEEN = SCRATCH / ".seen"  # an empty file for each job that had a receipt and no list
# What file browsers, network disks and interrupted writes leave behind.
LITTER = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\._.+|\.nfs[0-9a-f]+|\.partial-\d+-.+")

_ARRAYS = r"\.(json|safetensors)"
_DETECTOR = r"(detector\.safetensors|scores\.json)"
# What the jobs wrote before folders had a list, by the folder under data/.
UNLISTED = {
    "scenes": r"images/(train|val)2014/COCO_\w+_\d{12}\.png|annotations/instances_\w+2014\.json"
    r"|vqa/v2_\w+2014_(questions|annotations)\.json|visdial/visdial_1\.0_(train|val)\w*\.json",
    "detectors": _DETECTOR,
    "pictures": r"keys\.json",
    "regions": r"regions\.h5",
    "corpus": rf"(tokenizer|word_vectors|questions|train_dialogs|val_dialogs){_ARRAYS}",
    "splits": rf"split{_ARRAYS}",
    "noise": rf"(val_dialogs|amount\d+){_ARRAYS}",
    "pairs": rf"(tokenizer|source_tokenizer|train|held_out|test){_ARRAYS}",
    "models": rf"(weights|model|curves|tokenizer|source_tokenizer){_ARRAYS}|extractor/{_DETECTOR}",
    "scores": r"(scores|predictions|ranks|answers|noise|shown|attention|hardware)\.json"
    r"|(examples|style)\.npz",
    "reports": r"hardware\.json|plot\.csv",
    "tests": rf"(dialogs|ids){_ARRAYS}|regions\.h5",
}


def require_safe(plan: Plan, jobs: Iterable[Job] | None = None, project: Path = Path()) -> None:
    """Refuse if these jobs, by default all, would remove or overwrite something of the user's."""
    _require_inputs_apart(plan, project)
    for job in plan.jobs if jobs is None else jobs:
        for path in job.folder, *job.exports:
            require_room(project / path)
        if found := _foreign(job, project):
            others = f" and {len(found) - 1:,} more" if found[1:] else ""
            raise InputError(
                f"`vda {job.command}` would replace {found[0]}{others}, which the pipeline did "
                f"not write as it now is. {_cure(project)}."
            )


def list_written(folder: Path, exports: Iterable[Path]) -> None:
    """Note that all in `folder` is the pipeline's, and the exports as they are now."""
    hashes = {path.as_posix(): _hash(path) for path in exports}
    save_json(folder / WRITTEN, dict.fromkeys(sorted(_contents(folder))) | hashes)


def remember_receipts(plan: Plan) -> None:
    """A folder with no list must still count as a job's once Snakemake has deleted its receipt."""
    for job in plan.jobs:
        if not (job.folder / WRITTEN).exists() and _is_receipt(job.folder / RECEIPT):
            SEEN.mkdir(parents=True, exist_ok=True)
            (SEEN / short_name(job)).touch()


def short_name(job: Job) -> str:
    return "-".join(job.folder.parts[1:])


def scratch_for(job: Job) -> Path:
    """Where the job works. It is emptied unasked, so it has a name that no user would choose."""
    return SCRATCH / f".partial-{short_name(job)}"


def _cure(project: Path) -> str:
    return f"Move your files to a folder that no job fills, such as {project / 'inputs'}"


def _require_inputs_apart(plan: Plan, project: Path) -> None:
    places = [SCRATCH, RESUME, *(path for job in plan.jobs for path in (job.folder, *job.exports))]
    real = {os.path.realpath(project / place): place for place in places}
    for key, path in _inputs(plan):
        if plan.settings.stages.generate and path.is_relative_to(SCENES):
            continue
        target = Path(os.path.realpath(project / os.path.expanduser(path)))  # noqa: PTH111
        if inside := [real[up] for up in map(str, (target, *target.parents)) if up in real]:
            raise InputError(
                f"{key} leads to {target}, and the pipeline replaces what is in "
                f"{project / inside[0]}. {_cure(project)}, and name the new place."
            )


def _inputs(plan: Plan) -> Iterator[tuple[str, Path]]:
    """Each setting that may name something of the user's, with its path."""
    settings = plan.settings
    data, regions, model = settings.data, settings.regions, settings.model
    yield "data.root", Path(data.root)
    under_the_root = [(f"data.files.{role}", path) for role, path in vars(data.files).items()]
    under_the_root += [("data.images", folder) for folder in data.images]
    under_the_root += [("unlabelled", settings.unlabelled.file(task)) for task in ("vqa", "dialog")]
    under_the_root += [("unlabelled.images", folder) for folder in settings.unlabelled.images]
    yield from ((key, Path(data.root, path)) for key, path in under_the_root if path)
    yield from (("regions.stores", store) for store in plan.imported_stores)
    named = {f"regions.{key}": getattr(regions, key) for key in ("weights", "config", "python")}
    named["model.text_encoder"] = model.text_encoder
    for name, changes in model.overrides.items():
        named[f"model.overrides.{name}.text_encoder"] = changes.get("text_encoder")
    yield from ((key, Path(path)) for key, path in named.items() if isinstance(path, str))


def _foreign(job: Job, project: Path) -> list[Path]:
    """What lies where the job writes, and is not its earlier output."""
    folder = project / job.folder
    if os.path.lexists(folder) and not folder.is_dir():
        return [folder]
    names = sorted(_contents(folder))
    exports = [project / path for path in job.exports if os.path.lexists(project / path)]
    if (listed := _listed(folder)) is not None:
        names = [name for name in names if name not in listed]
        edited = [p for p in exports if _hash(p) != listed.get(p.relative_to(project).as_posix())]
    elif (names or exports) and _has_run(job, project):
        pattern = UNLISTED.get(job.folder.parts[1], "")
        names = [name for name in names if not re.fullmatch(pattern, name)]
        edited = exports if exports and _differs_from_receipt(job, project) else []
    else:
        return [*(folder / name for name in names), *exports]
    own = RECEIPT, WRITTEN
    if (project / scratch_for(job)).exists():  # it writes its exports before their list
        edited = []
    foreign = [path for path in exports if path in edited or path.is_dir()]
    return [*(folder / name for name in names if name not in own), *foreign]


def _hash(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _differs_from_receipt(job: Job, project: Path) -> bool:
    """False if that cannot be told, as when an output is missing."""
    with suppress(OSError, ValueError, LookupError, TypeError, InputError):
        digests = Digests(project / SCRATCH / "digests.json")
        now = digests.tree(project, [job.folder, *job.exports], ignore=RECEIPT)
        return now != load_json(project / job.folder / RECEIPT)["outputs"]
    return False


def _contents(folder: Path) -> Iterator[str]:
    """The files and the links below `folder`, hidden ones too."""
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        below = Path(parent).relative_to(folder)
        yield from ((below / n).as_posix() for n in files + links if not LITTER.fullmatch(n))


def _listed(folder: Path) -> dict[str, str | None] | None:
    with suppress(OSError, ValueError, TypeError):
        return dict(load_json(folder / WRITTEN))
    return None


def _is_receipt(path: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        return load_json(path)["recipe"]["command"].startswith("vda ")
    return False


def _has_run(job: Job, project: Path) -> bool:
    """Its receipt may be gone, or its whole folder. The records of earlier runs still name it."""
    marks = SEEN / short_name(job), scratch_for(job)
    if _is_receipt(project / job.folder / RECEIPT) or any((project / m).exists() for m in marks):
        return True
    paths = "|".join(re.escape(path.as_posix()) for path in (job.folder, *job.exports))
    mention = re.compile(rf'[ "]({paths})[/",\n]')
    records = [project / SCRATCH / "digests.json", project / "dvc.lock"]
    records += project.glob(".snakemake/log/*.log")
    return any(
        mention.search(path.read_text(errors="replace")) for path in records if path.exists()
    )
