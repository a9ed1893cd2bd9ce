"""`vda check`, and the checks that come before any training."""

from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path, PurePosixPath

from vda.formats.dataset import Dataset, read_dataset
from vda.formats.layout import Layout
from vda.formats.pictures import list_pictures, open_picture
from vda.progress import track
from vda.stages.plan import CORPUS, PICTURES, SCENES, Job, Plan


def survey(root: Path, layout: Layout) -> tuple[Dataset, list[str]]:
    """The data under `root`, and the folders of the pictures that it is about."""
    keys = list_pictures(root, ["."])
    data = read_dataset(root, layout, keys or None)
    found = keys if data.problems else chain(*data.pictures.values())  # a faulty file may mean any
    used = {PurePosixPath(key).parent for key in found}
    outermost = (folder for folder in used if not used.intersection(folder.parents))
    return data, sorted(map(str, outermost)) if keys else []


def decode_pictures(root: Path, keys: list[str], data: Dataset) -> None:
    """Add a problem to `data` for each picture that cannot be read."""
    for key in track(keys, "check the pictures", len(keys)):
        with data.gathering_problems():
            open_picture(root / key)


def describe(root: Path, data: Dataset, folders: list[str]) -> Iterator[str]:
    """A line of counts for each file and folder."""
    for side, asked in data.questions.items():
        images = len({question.image for question in asked.questions})
        name = asked.path.relative_to(root)
        yield f"{side} questions: {len(asked.questions):,} about {images:,} images, in {name}"
    for side, held in data.dialogs.items():
        rounds = sum(len(dialog.rounds) for dialog in held.dialogs)
        options = "candidates given" if held.option_counts else "candidates to be built"
        name = held.path.relative_to(root)
        yield f"{side} dialogs: {len(held.dialogs):,} with {rounds:,} rounds, {options}, in {name}"
    for side, relevance in data.relevance.items():
        yield f"{side} dense relevance: {len(relevance):,} rounds"
    for side, written in data.captions.items():
        yield f"{side} captions: {len(written.texts):,}, in {written.path.relative_to(root)}"
    for side, pairs in data.parallel.items():
        source, target = (getattr(data.layout, f"{side}_{part}") for part in ("source", "target"))
        yield f"{side} sentences: {len(pairs):,}, from {source} into {target}"
    for folder in folders:
        yield f"pictures: {len(list_pictures(root, [folder])):,} in {folder}"
    if data.pictures and not folders and not data.problems:
        yield "pictures: none, so the models train blind"


def preflight(plan: Plan, stale: Collection[Job]) -> None:
    """Find now what would otherwise stop a job later. Data that passed before is not read."""
    if any("runtime" in job.params for job in stale):
        from vda.stages.check_models import check_models

        check_models(plan.settings, thoroughly=True)
    changed, source = {job.folder for job in stale}, plan.settings.data
    if CORPUS in changed and SCENES not in changed:
        root = Path(source.root)
        keys = list_pictures(root, source.images)
        data = read_dataset(root, source.files, keys if source.images else None)
        if PICTURES in changed and not data.problems:
            decode_pictures(root, keys, data)
        data.require_sound()
