"""Settings that are valid one by one, but conflict with each other."""

import re
from itertools import product
from typing import Any

from vda.models.names import CONTROLS
from vda.runs import ModelName
from vda.settings.schema import Settings, writer_design


def conflicts(settings: Settings) -> list[str]:
    data, sweep, stages, regions = settings.data, settings.sweep, settings.stages, settings.regions
    checkpoints = [f"{split}/{name}" for split in stages.splits for name in sweep.vqa_variants]
    sees, companions = regions.extractor != "none", settings.companions
    torchvision = regions.extractor == "torchvision"
    trainings = settings.pretrain, settings.transfer, settings.dense, settings.writing
    named = {name: ModelName.of(name) for name in sweep.vqa_models + sweep.dialog_models}
    checks = {
        "the scenes are generated, but data.root is not data/scenes. Set stages.generate to []": (
            stages.generate and data.root != "data/scenes"
        ),
        "the extractor needs data.images and stages.shards. Fill them, or set it to none": (
            sees and regions.extractor != "imported" and not (data.images and stages.shards)
        ),
        "regions.stores is empty. List the feature files that `vda import-features` has made": (
            regions.extractor == "imported" and not regions.stores
        ),
        "regions.stores would not be read. Set regions.extractor to imported, or empty it": (
            regions.extractor != "imported" and regions.stores
        ),
        "torchvision's regions.weights are scenes or coco. Choose one": (
            torchvision and regions.weights not in ("scenes", "coco")
        ),
        "regions.weights is scenes, but nothing trains them. Set stages.detector to [scenes]": (
            torchvision and regions.weights == "scenes" and not stages.detector
        ),
        "the grid extractor needs an image encoder. Set regions.weights to one, such as "
        "google/siglip-base-patch16-224": regions.extractor == "grid"
        and regions.weights in ("scenes", "coco", "facebook/detr-resnet-50"),
        "runtime.device is mps, which is one GPU. Set each training's processes to 1": (
            settings.runtime.device == "mps" and any(one.processes > 1 for one in trainings)
        ),
        "regions.least is above regions.most. Lower it": regions.least > regions.most,
        "transfer.p_min is not below transfer.p_max. Lower it": (
            settings.transfer.p_min >= settings.transfer.p_max
        ),
        "data.files names no questions. Set stages.splits to []": (
            stages.splits and not data.files.train_questions
        ),
        "data.files names no dialogs. Empty stages.noise and the sweep's dialog models": (
            (stages.noise or sweep.dialog_models) and not data.files.train_dialogs
        ),
        "dialog models are also scored under noise. Set stages.noise to [words, turns]": (
            sweep.dialog_models and len(stages.noise) < 2
        ),
        "sweep.vqa_models lists vda, whose runs come from sweep.gammas. Remove it": (
            "vda" in sweep.vqa_models
        ),
        "sweep.transferred lists vda-scratch. Move it to sweep.from_scratch": (
            "vda-scratch" in sweep.transferred
        ),
        "control-start is in the wrong list. Move it to sweep.restarted": (
            "control-start" in sweep.from_scratch + sweep.transferred
        ),
        "a control has no -gen or -dense row. Remove it": any(
            parts.plain in CONTROLS and (parts.is_generative or name in sweep.dense)
            for name, parts in named.items()
        ),
        "control-start starts from vda-scratch. Add that to sweep.from_scratch": (
            sweep.restarted and "vda-scratch" not in sweep.from_scratch
        ),
        "control-gate needs the reference turns to train too. Name data.files.train_references": (
            "control-gate" in sweep.dialog_models
            and data.files.val_references
            and not (data.files.train_references or companions.dialogs)
        ),
        "companions names a file, and data.files no dialogs. Remove it": (
            any(vars(companions).values()) and not data.files.train_dialogs
        ),
        "no table would show companions.dialogs or .answers. Add histories to "
        "stages.dialog_tables": (companions.dialogs or companions.answers)
        and "histories" not in stages.dialog_tables,
        "no table would show companions.pronouns. Add pronouns to stages.dialog_tables": (
            companions.pronouns and "pronouns" not in stages.dialog_tables
        ),
        "a dialog model is called prior, which is the name of a baseline. Rename its file": (
            "prior" in sweep.dialog_models
        ),
        "a model is in both sweep.from_scratch and sweep.transferred. Keep it in one": (
            set(sweep.from_scratch) & set(sweep.transferred)
        ),
        f"transfer.from is {settings.transfer.checkpoint}, which the sweep does not train. Choose "
        f"from [{', '.join(checkpoints)}], or add it to the sweep": (
            sweep.transferred and settings.transfer.checkpoint not in checkpoints
        ),
        "no VQA model is trained. Set stages.vqa_tables to []": stages.vqa_tables
        and not checkpoints,
        "no VQA model with a style vector is trained. Set stages.vqa_figures to []": (
            stages.vqa_figures and not any("/vda" in name for name in checkpoints)
        ),
        "no dialog model is trained. Set stages.dialog_tables and stages.dialog_figures to []": (
            (stages.dialog_tables or stages.dialog_figures) and not sweep.dialog_models
        ),
        "no VQA or dialog model is trained. Set stages.claims to []": (
            stages.claims and not (checkpoints or sweep.dialog_models)
        ),
        "the page would have no table. Set stages.pages to []": (
            stages.pages and not (stages.vqa_tables or stages.dialog_tables or stages.writing)
        ),
        "a model's name ends in -dense, or is vda- and a number. Such names are reserved for "
        "sweep.dense and sweep.gammas": any(
            parts.is_dense or re.match(r"vda-\d", name) for name, parts in named.items()
        ),
        "sweep.dense lists a model that is not trained, or is generative. Choose from the sweep's "
        "other dialog models": any(
            name not in sweep.dialog_models or named[name].is_generative or named[name].vlm
            for name in sweep.dense
        ),
        "sweep.dense needs the relevance of training rounds. Name data.files.train_relevance": (
            sweep.dense and not data.files.train_relevance
        ),
        "captions need regions, and dialogs or both caption files. Remove it from stages.writing": (
            "captions" in stages.writing and not (sees and data.files.has_captions)
        ),
        "translation needs parallel text. Name data.files.train_source and the others": (
            "translation" in stages.writing and not data.files.train_source
        ),
        "model.overrides changes an embedding, whose size the word vectors set. Remove it": (
            data.files.word_vectors
            and any("embedding" in o for o in settings.model.overrides.values())
        ),
        "stages.writing has no model to train. Add one to sweep.writers": (
            stages.writing and not sweep.writers
        ),
    }
    for task, name in product(stages.writing, sweep.writers):
        sources = "" if task == "captions" else "[embeddings-|conv-]"
        fix = f"Choose no-attention, or {sources}dot|additive|hard[-late]"
        checks[f"sweep.writers lists {name!r}, which {task} lacks. {fix}"] = not writer_design(
            name, task
        )
    checks |= _submission_conflicts(settings, checkpoints)
    return [conflict for conflict, holds in checks.items() if holds]


def _submission_conflicts(settings: Settings, checkpoints: list[str]) -> dict[str, Any]:
    sweep, stages, checks = settings.sweep, settings.stages, dict[str, Any]()
    trained = [f"vqa/{name}" for name in checkpoints]
    trained += [f"dialog/{m}" for m in sweep.dialog_models + [f"{m}-dense" for m in sweep.dense]]
    for name in stages.submissions:
        folders = [f"{model}/seed{seed}" for model in trained for seed in sweep.seeds]
        task, example = name.partition("/")[0], "".join(folders[-1:])
        fix = f"Name a folder under data/models, such as {example}"
        checks[f"stages.submissions lists {name!r}, which is not trained. {fix}"] = (
            name not in folders
        )
        checks[f"a submission needs its test split. Add {task} to stages.tests"] = (
            task not in stages.tests
        )
    for task in stages.tests:
        key = "questions" if task == "vqa" else "dialogs"
        checks[
            f"stages.tests lists {task}. Name its file in unlabelled.{key}"
        ] = not settings.unlabelled.file(task)
        checks["the test split needs its images. Name their folders in unlabelled.images"] = (
            settings.regions.extractor not in ("none", "imported")
            and not settings.unlabelled.images
        )
    return checks
