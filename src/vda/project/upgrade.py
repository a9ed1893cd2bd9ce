"""`vda init` in a project: bring its files up to date, and keep all that is the user's."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from vda.files import hash_of_file, write_bytes
from vda.pipeline.dvc_file import DVC_FILE, dvc_text, lacks
from vda.pipeline.folders import MODELS, RECEIPT, REGIONS, SCRATCH
from vda.pipeline.guard import contents
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import stale_jobs
from vda.pipeline.recipes import code_of
from vda.pipeline.stage import PLACEHOLDER
from vda.pipeline.table import STAGES, planned
from vda.project.init import project_files
from vda.project.keep import keepable
from vda.project.migrations import migrate_results
from vda.project.presets import dumped, editable, flat, merge, preset_params
from vda.settings.loading import PARAMS, defaults, load_settings, params_text, read_yaml
from vda.settings.schema import Settings

LINK = Path("src/vda")  # the link through which the dvc.yaml of release ac85c3f found the code
PRESETS = ("demo", "tiny", "small", "paper", "claims")
ONLY_OF_VDA_SSL = {"penalty", "beta_ramp", "reading"}
ONLY_OF_DIALOGS = {"sparsity", "echo", "paraphrases", "members", "negatives", "history"}
OF_THE_DATA = ("data.", "unlabelled.", "companions.")


def upgrade() -> Iterator[str]:
    """Upgrade the project in the working folder. Yields what the user should know.

    Every step can be repeated, and the rule files of release ac85c3f are removed last.
    """
    renamed = _with_vda_ssl()
    plan = planned(load_settings(text=renamed))
    released = read_yaml(Path(__file__).with_name("released.yaml"))
    rules = [Path(name) for name in released if name.endswith(".smk") and Path(name).exists()]
    copies = next(p for n in count(1) if not (p := Path(f"before-upgrade-{n}")).exists())
    has_migrated = migrate_results(plan, bool(rules))

    def is_edited(path: Path) -> bool:
        return path.exists() and hash_of_file(path) not in released.get(path.as_posix(), ())

    def keep_a_copy(path: Path) -> str:
        write_bytes(copies / ".dvcignore", b"*\n")  # or DVC would read the copy of dvc.yaml
        write_bytes(copies / path, path.read_bytes())
        return f"Your {path} is kept as {copies / path}."

    if renamed:
        yield "Your settings need the earlier VQA model vda-plus, so they now name it vda-ssl."
    if text := _with_dvcs_keys(renamed or params_text()) or renamed:
        yield keep_a_copy(PARAMS)
        write_bytes(PARAMS.resolve(), text.encode())
    needed = {Path("Snakefile")} if rules else set()
    needed |= {DVC_FILE} if (is_old := bool(lacks(DVC_FILE, set(STAGES)))) else set()
    for path, content in project_files().items():
        if not (path.exists() and path.read_bytes() == content):
            if is_edited(path) and path in needed:
                yield keep_a_copy(path)
            if path in needed or not is_edited(path):
                write_bytes(path, content)
    if rules:
        _remove_leftovers()
        for path in rules:
            if is_edited(path):
                yield keep_a_copy(path)
            path.unlink()
        with suppress(OSError):
            Path("workflow/rules").rmdir()
    if has_migrated or is_old:
        yield from _unlike_the_preset(plan.settings)
    yield from _what_can_be_kept(plan)


def _with_vda_ssl() -> str | None:
    """A new params.yaml, if it needs features of the VQA model vda-plus that moved to vda-ssl."""
    settings, params = load_settings(), editable(params_text())
    own, start = settings.model.overrides.get("vda-plus", {}), settings.transfer.checkpoint
    if not (own.keys() & ONLY_OF_VDA_SSL or start.endswith("/vda-plus")):
        return None
    models = ["vda-ssl" if name == "vda-plus" else name for name in settings.sweep.vqa_models]
    submitted = [
        re.sub(r"^(vqa/\w+)/vda-plus/", r"\1/vda-ssl/", s) for s in settings.stages.submissions
    ]
    overrides = settings.model.overrides | {
        "vda-plus": {key: own[key] for key in own if key not in ONLY_OF_VDA_SSL},
        "vda-ssl": {key: own[key] for key in own if key not in ONLY_OF_DIALOGS},
    }
    changes: dict[str, Any] = {
        "sweep": {"vqa_models": models},
        "stages": {"submissions": submitted},
    }
    changes |= {"transfer": {"from": re.sub("/vda-plus$", "/vda-ssl", start)}}
    merge(params, changes | {"model": {"overrides": overrides}})
    return dumped(params)


def _with_dvcs_keys(text: str) -> str | None:
    """A new params.yaml, if it lacks lists that dvc.yaml runs over. DVC knows no defaults."""
    params, usual = editable(text), flat(defaults())
    lacking = sorted({*PLACEHOLDER.findall(dvc_text())} & usual.keys() - flat(params).keys())
    for key in lacking:  # inserted second, since a comment below the last key belongs to that key
        section, name = key.split(".")
        if section not in params:
            params.insert(min(1, len(params)), section, editable("{}"))
        params[section].insert(min(1, len(params[section])), name, usual[key])
    return dumped(params) if lacking else None


def _unlike_the_preset(settings: Settings) -> Iterator[str]:
    mine, own_data = flat(settings.model_dump(by_alias=True)), not settings.stages.generate

    def differences(name: str) -> list[str]:
        theirs = flat(read_yaml(dumped(preset_params(name, own_data=own_data))))
        keys = (key for key in theirs if not key.startswith(OF_THE_DATA))
        pairs = ((key, mine.get(key, "not set"), theirs[key]) for key in keys)
        return [
            f"  {key}: {own}, where it has {new}".replace("None", "null")
            for key, own, new in pairs
            if own != new
        ]

    name, lines = min(((name, differences(name)) for name in PRESETS), key=lambda p: len(p[1]))
    if lines:
        yield f"Every setting keeps its value. These differ from the nearest preset, {name}:"
        yield from lines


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


def _what_can_be_kept(plan: Plan) -> Iterator[str]:
    if not (jobs := {*keepable(plan)}) or not (jobs := jobs & stale_jobs(plan, jobs)):
        return
    models, stores = ([job for job in plan.within(of) if job in jobs] for of in (MODELS, REGIONS))
    yield (
        f"The code of vda has changed since it made {len(models)} trained models and {len(stores)} "
        "feature files, so the next run may replace them. To keep them instead, with the data as "
        "it was then read, run `vda keep`."
    )
    for path in sorted({path for job in models for path in code_of(plan, job)[1]}):
        yield f"Keep them only if {path} and the files that it opens are as in the last run."
