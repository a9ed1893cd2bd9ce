"""The settings and files of a job that the table of stages cannot name by a key of params.yaml."""

import os
from pathlib import Path
from typing import Any

from vda.datasets.pictures import files_under, picture_files
from vda.extractors.catalog import MODULES
from vda.models.names import CONTROLS, UNDER_NOISE, function_file, is_served
from vda.pipeline.folders import CORPUS, MODELS
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import read_receipt
from vda.pipeline.stage import Job
from vda.pipeline.weights import detectron2_files
from vda.runs import Run
from vda.settings.schema import Budget, Training, writer_design

LOOP_SETTINGS = {
    *Training.model_fields,
    "by_picture",
    "held_out",
    "negatives",
    *Budget.model_fields,
}
SHOWN_ON_THE_PAGE = {"data", "companions", "sweep", "stages", "regions", "noise"}
SHOWN_ON_THE_PAGE |= {"model", "pretrain", "transfer"}


def of_the_model(plan: Plan, job: Job) -> dict[str, Any]:
    """The settings under `model`, with overrides, that the model's constructor takes."""
    offered, takes, section = _offered(plan, job)
    if "fine_tune" in takes and offered["fine_tune"]:
        takes.add("fine_tune_rate")
    return {key: value for key, value in offered.items() if key in takes - section}


def of_the_training(plan: Plan, job: Job) -> dict[str, Any]:
    """The settings under `pretrain` or `transfer` that the constructor or the loop reads."""
    offered, takes, section = _offered(plan, job)
    return {
        key: value for key, value in offered.items() if key in (takes | LOOP_SETTINGS) & section
    }


def _offered(plan: Plan, job: Job) -> tuple[dict[str, Any], set[str], set[str]]:
    assert job.run
    section = plan.settings.pretrain if job.run.task == "vqa" else plan.settings.transfer
    offered = plan.settings.offered_to(job.run.design, job.run.task)
    return (
        offered,
        set(plan.code.of_model(job.run).takes),
        {*type(section).model_fields, *Budget.model_fields},
    )


def of_the_writer(plan: Plan, job: Job) -> dict[str, Any]:
    return writer_design(job.entries["model"], job.entries["task"])


def of_every_model(plan: Plan, job: Job) -> dict[str, dict[str, Any]]:
    """The settings that are offered to each VQA and dialog model, by TASK/NAME."""
    return {
        f"{run.task}/{run.model}": plan.settings.offered_to(run.model, run.task)
        | {"transferred": plan.pretraining(run) is not None}
        for run in plan.runs("vqa") + plan.runs("dialog")
        if run.model == run.design
    }


def runs(plan: Plan, job: Job) -> list[Run]:
    """The runs whose scores the job reads. Controls appear only in the report on the claims."""
    found = (other.run for other in plan.upstream(job) if other.run)
    return [run for run in found if run.model not in CONTROLS or job.stage.name == "claims"]


def levels(plan: Plan, job: Job) -> list[int]:
    """The noise levels, for the models that claim (d) compares."""
    assert job.run
    is_compared = job.run.model in UNDER_NOISE
    return plan.settings.noise.levels if plan.settings.stages.claims and is_compared else []


def history_dialogs(plan: Plan, job: Job) -> int:
    """How many dialogs are answered with every kind of history."""
    settings = plan.settings
    return settings.scoring.history_dialogs * ("histories" in settings.stages.dialog_tables)


def held_out_for_levels(plan: Plan, job: Job) -> float | None:
    return plan.settings.transfer.held_out if plan.settings.stages.claims else None


def references(plan: Plan, job: Job) -> bool:
    """Whether the data says which earlier turn each test question needs."""
    return bool(plan.settings.data.files.val_references and not plan.settings.companions.dialogs)


def is_cp_strict(plan: Plan, job: Job) -> bool:
    """Whether no group of the CP split is in both the training set and the test set."""
    return bool(plan.settings.data.files.cp_test_questions) or not plan.settings.split.crossover


def companion_files(names: tuple[str, ...], plan: Plan, job: Job) -> list[Path]:
    paths = (getattr(plan.settings.companions, name) for name in names)
    return [Path(path) for path in paths if path]


def exported(plan: Plan, job: Job) -> list[Path]:
    return [path for other in plan.upstream(job) for path in other.exports]


def shown_on_the_page(plan: Plan, job: Job) -> dict[str, Any]:
    return plan.settings.model_dump(by_alias=True, include=SHOWN_ON_THE_PAGE)


def vector_width(plan: Plan, job: Job) -> int | None:
    return plan.settings.model.embedding if plan.settings.data.files.word_vectors else None


def has_picture_files(plan: Plan, job: Job | None = None) -> bool:
    return bool(plan.settings.data.images and not plan.settings.regions.stores)


def imported_stores(plan: Plan, job: Job) -> list[Path]:
    return plan.imported_stores


def regions_are_read(plan: Plan, job: Job) -> bool:
    """Whether a model of the sweep reads regions, or a feature file exists and must be kept."""
    runs = (run for run in plan.runs() if run.task != "translation")
    is_stored = (job.folder / "regions.h5").exists()
    return is_stored or any(plan.code.of_model(run).reads_regions for run in runs)


def kept(plan: Plan, job: Job) -> dict[str, str]:
    """The vda version that made each model or corpus that `vda keep` has kept."""
    receipts = {j.folder.as_posix(): read_receipt(j.folder) for j in plan.within(CORPUS, MODELS)}
    return {name: found["versions"]["vda"] for name, found in receipts.items() if "first" in found}


def imported_files(plan: Plan, job: Job) -> list[Path]:
    return [path for path in plan.imported_stores if path.is_file()]


def pictures(plan: Plan, job: Job) -> list[str]:
    """The image files only, since text files may be in the same folders."""
    return picture_files(Path(plan.settings.data.root), plan.settings.data.images)


def text_files(plan: Plan, job: Job) -> list[str]:
    return plan.settings.data.files.paths


def unlabelled_files(plan: Plan, job: Job) -> list[str]:
    unlabelled = plan.settings.unlabelled
    found = picture_files(Path(plan.settings.data.root), unlabelled.images)
    return [str(unlabelled.file(job.entries["task"])), *found]


def declared_files(plan: Plan, job: Job) -> list[Path]:
    """The files that the model's `depends_on` names."""
    assert job.run
    paths = map(Path, plan.code.of_model(job.run).depends_on)
    return [file for path in paths for file in (files_under(path) if path.is_dir() else [path])]


def model_files(plan: Plan, job: Job) -> list[Path] | None:
    settings = of_the_model(plan, job)
    name = settings.get("text_encoder") or settings.get("vlm")
    if not (name and isinstance(name, str)) or is_served(name) or function_file(name):
        return []
    return plan.model_files(name) or None


def function_code(plan: Plan, job: Job) -> list[str]:
    """The source file, if the model is a function of the user's."""
    file = function_file(str(of_the_model(plan, job).get("vlm")))
    return [os.path.relpath(file)] if file else []


def extractor_files(plan: Plan, job: Job) -> list[Path] | None:
    regions = plan.settings.regions
    if regions.extractor == "detectron2":
        return detectron2_files(regions)
    return (
        (plan.model_files(regions.weights) or None) if regions.extractor in ("detr", "grid") else []
    )


def extractor_code(plan: Plan, job: Job) -> list[str]:
    name = plan.settings.regions.extractor
    return [MODULES[name]] if name in MODULES else []
