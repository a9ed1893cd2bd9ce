"""`vda init` in a project: bring its files up to date, and keep all that is the user's."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from vda.files import hash_of_file, write_bytes
from vda.pipeline.commands import is_outdated
from vda.pipeline.dvc_file import DVC_FILE, lacks
from vda.pipeline.folders import MODELS, RECEIPT, REGIONS, SCRATCH
from vda.pipeline.guard import WRITTEN, contents, lacks_its_list, list_written
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import recorded
from vda.pipeline.table import STAGES
from vda.project.init import project_files
from vda.project.new_defaults import released, with_dvcs_keys, with_new_defaults
from vda.settings.loading import PARAMS, load_settings

LINK = Path("src/vda")  # through which the dvc.yaml of ac85c3f saw the code
_ARRAYS = r"\.(json|safetensors)"
_DETECTOR = r"(detector\.safetensors|scores\.json)"
# What the jobs of ac85c3f wrote, by the folder under data/.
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


def upgrade() -> Iterator[str]:
    """The project in the working folder. Yields what the user should know.

    Every step can be repeated, and what marks a project as outdated is removed last.
    """
    plan, outdated = Plan(load_settings()), is_outdated()
    copies = next(p for n in count(1) if not (p := Path(f"before-upgrade-{n}")).exists())
    adopted = _adopt_results(plan, outdated)

    def keep_a_copy(path: Path) -> str:
        write_bytes(copies / ".dvcignore", b"*\n")  # or DVC would read the copy of dvc.yaml
        write_bytes(copies / path, path.read_bytes())
        return f"Your {path} is kept as {copies / path}."

    text, said = with_new_defaults(PARAMS, plan.settings) if outdated else (None, [])
    if text := with_dvcs_keys(PARAMS, text):
        yield keep_a_copy(PARAMS)
        write_bytes(PARAMS.resolve(), text.encode())
    yield from said

    old, new = released()["files"], project_files()
    needed = {Path("Snakefile")} if outdated else set()
    needed |= {DVC_FILE} if lacks(DVC_FILE, set(STAGES)) else set()
    for path in sorted(new, key=DVC_FILE.__eq__):
        found = hash_of_file(path) if path.exists() else None
        if found and path.read_bytes() == new[path]:
            continue
        is_edited = found not in (None, old.get(path.as_posix()))
        if is_edited and path in needed:
            yield keep_a_copy(path)
        if path in needed or not is_edited:
            write_bytes(path, new[path])
    if outdated:
        _remove_leftovers()
        rules = [Path(name) for name in old if name.endswith(".smk") and Path(name).exists()]
        for path in sorted(rules, key=lambda path: path.stem == "common"):
            if hash_of_file(path) != old[path.as_posix()]:
                yield keep_a_copy(path)
            path.unlink()
        with suppress(OSError):
            Path("workflow/rules").rmdir()
    yield from _what_runs_again(plan, adopted, bool(said))


def _adopt_results(plan: Plan, outdated: bool) -> set[Path]:
    """Give each job's folder the list by which the guard knows the pipeline's files."""
    planned = {job.folder: job for job in plan.jobs}
    receipts = (path for kind in (*UNLISTED, "page") for path in Path("data", kind).rglob(RECEIPT))
    folders = {path.parent for path in receipts if lacks_its_list(path.parent)}
    folders |= {folder for folder in planned if lacks_its_list(folder)}
    if outdated:  # Snakemake deletes a job's receipt when it starts it
        folders |= {f for f in planned if f.is_dir() and not (f / WRITTEN).exists()}
    for folder in folders:
        pattern, job = UNLISTED.get(folder.parts[1], ""), planned.get(folder)
        unedited = job.exports if job and recorded(plan, job) else ()
        list_written(folder, [n for n in contents(folder) if re.fullmatch(pattern, n)], unedited)
    return folders


def _remove_leftovers() -> None:
    if LINK.is_symlink() and ((LINK / "cli.py").exists() or not LINK.exists()):
        LINK.unlink()
    with suppress(OSError):
        if (ignore := LINK.with_name(".gitignore")).read_text() == f"/{LINK.name}\n":
            ignore.unlink()
            LINK.parent.rmdir()
    resolved = Path("data/resolved")
    if all(name.endswith(RECEIPT) for name in contents(resolved)):
        shutil.rmtree(resolved, ignore_errors=True)
    shutil.rmtree(SCRATCH / "sentences", ignore_errors=True)


def _what_runs_again(plan: Plan, kept: set[Path], new_settings: bool) -> Iterator[str]:
    if stores := sum(job.folder in kept for job in plan.within(REGIONS)):
        yield (
            f"Region stores kept: {stores}. The next run extracts them again, since the "
            "extractors' code has changed, and their receipts do not say which weights made them."
        )
    if models := sum(job.folder in kept for job in plan.within(MODELS)):
        also = ", and so have the settings above" if new_settings else ""
        yield (
            f"Trained models kept: {models}. They work as before, but the next run trains them "
            "again and replaces them, since the code that splits the data, trains and chooses an "
            f"epoch has changed{also}. To keep one as it is, copy its folder out of data/."
        )
