"""Converting the results that the releases ac85c3f and 4318d6d stored to the current format."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from vda.errors import InputError
from vda.files import hash_of, hash_of_file, load_json, save_json, write_bytes
from vda.pipeline.folders import CORPUS, PICTURES, RECEIPT
from vda.pipeline.guard import WRITTEN, contents, is_outdated, list_written
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import (
    VERSION,
    inputs_of,
    outputs_of,
    read_receipt,
    save_receipt,
)
from vda.pipeline.recipes import Recipe, recipe_of
from vda.pipeline.stage import Job
from vda.pipeline.weights import PROCESSORS
from vda.project.presets import flat
from vda.settings.loading import defaults

_ARRAYS = r"\.(json|safetensors)"
_DETECTOR = r"(detector\.safetensors|scores\.json)"
# What the jobs of ac85c3f wrote, by the folder under data/. They kept no list of it.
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


def migrate_results(plan: Plan, has_old_rules: bool) -> bool:
    """Convert old results, and return whether there were any. It is safe to repeat."""
    planned = {  # without the reports that a job has gained since
        job.folder: replace(job, exports=tuple(filter(Path.exists, job.exports)))
        for job in plan.jobs
    }
    kinds = (*UNLISTED, "page", "companions", "submissions", "trials")
    found = (path.parent for kind in kinds for path in Path("data", kind).rglob(RECEIPT))
    old = [folder for folder in dict.fromkeys([*planned, *found]) if is_outdated(folder)]
    # Snakemake deleted a job's receipt when it started it.
    for folder in {*old, *(folder for folder in planned if has_old_rules and folder.is_dir())}:
        if not (folder / WRITTEN).exists():
            pattern, job = UNLISTED.get(folder.parts[1], ""), planned.get(folder)
            unedited = job.exports if job and _is_whole(plan, job) else ()
            names = [name for name in contents(folder) if re.fullmatch(pattern, name)]
            list_written(folder, names, {path: path for path in unedited})
    for folder in old:  # in the plan's order, so each finds its inputs done
        receipt = read_receipt(folder)
        release = "4318d6d" if "files" in receipt["recipe"] else "ac85c3f"
        receipt |= {"version": VERSION, "opened": {}, "versions": {"vda": release}}
        receipt |= {"first": hash_of(receipt["recipe"]), "was": hash_of_file(folder / RECEIPT)}
        if (job := planned.get(folder)) and _is_whole(plan, job):
            with suppress(InputError):
                receipt["recipe"] = _in_current_format(plan, job, receipt["recipe"])
            if complete := {CORPUS: _mark_dialog_test_images, PICTURES: _hash_images}.get(folder):
                complete(receipt["recipe"])
                receipt["outputs"] = outputs_of(plan, job)
        save_receipt(folder, receipt)
    return bool(old)


def _is_whole(plan: Plan, job: Job) -> bool:
    with suppress(InputError):
        return read_receipt(job.folder).get("outputs") == outputs_of(plan, job)
    return False


def _in_current_format(plan: Plan, job: Job, old: Recipe) -> Recipe:
    """An old recipe in the current format, with its old code hash and whatever else differs now.

    Those releases identified an input by its whole receipt, and did not tell the user's code from
    vda's.
    """
    new = recipe_of(plan, job)
    inputs: dict[str, Any] = inputs_of(plan, job)
    for name, digest in old["inputs"].items():
        if name == "raw" or (name in inputs and read_receipt(Path(name)).get("was") != digest):
            inputs[name] = digest
    files = new["files"] if _has_the_same_files(plan, job, old) else "others"
    settings = new["settings"] if _has_the_same_settings(plan, old, new) else old["settings"]
    return new | {"code": old["code"], "settings": settings, "files": files, "inputs": inputs}


def _has_the_same_settings(plan: Plan, old: Recipe, new: Recipe) -> bool:
    """Whether the job's settings are unchanged.

    A recipe of ac85c3f has whole sections of params.yaml, and a later one only the job's own
    settings.
    """
    is_later = "files" in old
    then = flat(old["settings"])
    now = flat(
        new["settings"] if is_later else plan.settings.model_dump(mode="json", by_alias=True)
    )
    whole = "model." if is_later else "model.overrides."  # where an added key is a change too
    usual, new_keys = flat(defaults()), now.keys() - then.keys()  # a default changes nothing
    added = [key for key in new_keys if key.startswith(whole) and now[key] != usual.get(key, ...)]
    is_same = all(now.get(key, value) == value for key, value in then.items())
    return is_same and not (added and "model" in old["settings"])


def _has_the_same_files(plan: Plan, job: Job, old: Recipe) -> bool:
    """Whether the job's outside files are unchanged.

    Release 4318d6d had one hash for them and the weights, without a hub model's processor files.
    """
    files = job.stage.files(plan, job) if job.stage.files else []
    weights = job.stage.weights(plan, job) if job.stage.weights else []
    if "files" not in old or weights is None:
        return True
    fewer = [path for path in weights if path.name not in PROCESSORS]
    hashes = [[*map(plan.digests.file, files + some)] for some in (weights, fewer)]
    return old["files"] in [hash_of(some) if some else None for some in hashes]


def _hash_images(recipe: Recipe) -> None:
    """Write the images' hash as the job now would, so that running it again changes nothing."""
    save_json(PICTURES / "contents.json", [recipe["inputs"].get("raw"), recipe.get("files")])
    list_written(PICTURES, ["contents.json", *load_json(PICTURES / WRITTEN)], {})


def _mark_dialog_test_images(recipe: Recipe) -> None:
    """Mark the dialog test images in a corpus of ac85c3f, so that no new split trains on them."""
    path, dialogs = CORPUS / "questions.safetensors", CORPUS / "val_dialogs.json"
    if not path.exists() or "in_dialog_test" in (arrays := load_file(path)):
        return
    reported = load_json(dialogs)["pictures"] if dialogs.exists() else []
    marks = np.isin(load_json(CORPUS / "questions.json")["pictures"], reported)
    write_bytes(path, save(arrays | {"in_dialog_test": marks}))
