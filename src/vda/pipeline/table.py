"""The table of stages. The rules, dvc.yaml, the commands and the recipes are derived from it."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from vda.pipeline import derived
from vda.pipeline.folders import (
    COMPANIONS,
    CORPUS,
    DETECTORS,
    NOISE,
    PICTURES,
    REGIONS,
    REPORTS,
    SCORES,
    SPLITS,
    TESTS,
)
from vda.pipeline.plan import Plan
from vda.pipeline.stage import Derived, Stage
from vda.settings.schema import Settings

SEEDS = {"seed": "sweep.seeds"}
METRIC = {"metric": "scoring.metric"}
FIRST = {"first": "scoring.first_dialogs"}
# A model may read the images themselves, or imported regions. The index has the hash of both.
SEEN = {"stores": REGIONS, "pictures": PICTURES}
MODEL_INPUTS = {"corpus": CORPUS, **SEEN}
MODEL_FILES: dict[str, Any] = {
    "files": derived.declared_files,
    "weights": derived.model_files,
    "code": derived.function_code,
}
ON_REGIONS: dict[str, str | Derived] = {"regions": "regions.in_use", "runtime": "runtime"}
OF_THE_TABLES: dict[str, str | Derived] = {"files": "data.files", "options": "data.options"}
TABLE, FIGURE, PDF = (
    "reports/{name}.csv",
    "reports/figures/{name}.png",
    "reports/figures/{name}.pdf",
)
PAGE_FILES = (
    "index.html",
    "tables.tex",
    "tables.md",
    "metrics.json",
    "plots/gamma.csv",
    "plots/noise.csv",
)


def training(name: str, line: str, run: str, trains: str, over: dict, inputs: dict) -> Stage:
    """The stage that trains a VQA or dialog model, with the settings that it and the loop take."""
    command, _, arguments = line.partition(" ")
    return Stage(
        name,
        command,
        f"data/models/{run}",
        arguments,
        module=command,
        over=over | SEEDS,
        inputs=MODEL_INPUTS | inputs,
        settings={
            "model": derived.of_the_model,
            trains: derived.of_the_training,
            **ON_REGIONS,
            **(METRIC if trains == "pretrain" else {}),
        },
        **MODEL_FILES,
        run=run,
        trains=trains,
    )


def evaluation(name: str, trained: Stage, arguments: str = "") -> Stage:
    task = trained.run.partition("/")[0]
    test: dict[str, Path | str] = {"split": "data/splits/{split}"}
    own: dict[str, str | Derived] = {**METRIC}
    if task == "dialog":
        test = {"noise": NOISE, "companions": COMPANIONS}
        own = {"amounts": "noise.amounts", "levels": derived.levels, **FIRST, **METRIC}
        own["history_dialogs"] = derived.history_dialogs
    return Stage(
        name,
        f"evaluate {task}",
        f"data/scores/{trained.run}",
        arguments or trained.arguments,
        module=f"evaluate_{task}",
        over=trained.over,
        inputs={**MODEL_INPUTS, **test, "trained": trained.folder},
        settings={**own, **ON_REGIONS},
        **MODEL_FILES,
        run=trained.run,
    )


def report(name: str, names: str, export: str, inputs: dict, **settings: str | Derived) -> Stage:
    return Stage(
        name,
        "report",
        "data/reports/{name}",
        "{name}",
        over={"name": names},
        inputs=inputs,
        settings={"data": "data.name", "runs": derived.runs, **settings},
        raw=derived.pictures if export == FIGURE else (),
        exports=(FIGURE, PDF) if export == FIGURE else (export,),
        tracked=export == TABLE,
    )


def by_example(name: str) -> Stage:
    """A report on individual questions and rounds, which is made together with the page."""
    stage = report(name, "stages.pages", "", {"corpus": CORPUS, "scores": SCORES})
    return replace(stage, folder=f"data/reports/{name}", arguments=name)


PRETRAIN = training(
    name="pretrain",
    line="pretrain {model} --split {split} --seed {seed}",
    run="vqa/{split}/{model}/seed{seed}",
    trains="pretrain",
    over={"split": "stages.splits", "model": "sweep.vqa_models"},
    inputs={"split": "data/splits/{split}"},
)
PRETRAIN_GAMMA = training(
    name="pretrain_gamma",
    line="pretrain vda --gamma {gamma} --split {split} --seed {seed}",
    run="vqa/{split}/vda-{gamma}/seed{seed}",
    trains="pretrain",
    over={"split": "stages.splits", "gamma": "sweep.gammas"},
    inputs={"split": "data/splits/{split}"},
)
FROM_SCRATCH = training(
    name="from_scratch",
    line="transfer {model} --seed {seed}",
    run="dialog/{model}/seed{seed}",
    trains="transfer",
    over={"model": "sweep.from_scratch"},
    inputs={},
)
TRANSFER = replace(
    FROM_SCRATCH,
    name="transfer",
    over={"model": "sweep.transferred"} | SEEDS,
    inputs={**MODEL_INPUTS, "start": "data/models/vqa/{transfer.from}/seed{seed}"},
)
RESTART = replace(
    FROM_SCRATCH,
    name="restart",
    over={"model": "sweep.restarted"} | SEEDS,
    inputs={**MODEL_INPUTS, "start": "data/models/dialog/vda-scratch/seed{seed}"},
)
DENSE = Stage(
    "dense",
    "dense",
    "data/models/dialog/{model}-dense/seed{seed}",
    "{model} --seed {seed}",
    over={"model": "sweep.dense"} | SEEDS,
    inputs={**MODEL_INPUTS, "start": FROM_SCRATCH.folder},
    settings={
        "model": derived.of_the_model,
        "dense": "dense",
        "held_out": "transfer.held_out",
        **ON_REGIONS,
    },
    **MODEL_FILES,
    run="dialog/{model}-dense/seed{seed}",
    trains="dense",
)
WRITERS = {"task": "stages.writing", "model": "sweep.writers"} | SEEDS
VQA_SCORES = {"corpus": CORPUS, "splits": SPLITS, "scores": SCORES / "vqa"}

STAGES = (  # each stage comes after the stages that it depends on
    Stage(
        "generate",
        "generate",
        "data/scenes",
        over={"name": "stages.generate"},
        settings={"scenes": "scenes"},
    ),
    Stage(
        "index",
        "index",
        "data/pictures",
        settings={"images": "data.images", "imported": derived.imported_stores},
        raw=derived.pictures,
        files=derived.imported_files,
    ),
    Stage(
        "tokenize",
        "tokenize",
        "data/corpus",
        inputs={"pictures": PICTURES},
        settings={
            **OF_THE_TABLES,
            "text": "text",
            "vector_width": derived.vector_width,
        },
        raw=derived.text_files,
        files=partial(derived.companion_files, ("dialogs",)),
    ),
    Stage(
        "split",
        "split",
        "data/splits/{name}",
        "{name}",
        over={"name": "stages.splits"},
        inputs={"corpus": CORPUS},
        settings={"split": "split"},
    ),
    Stage(
        "noise",
        "noise",
        "data/noise/{kind}",
        "{kind}",
        over={"kind": "stages.noise"},
        inputs={"corpus": CORPUS},
        settings={"noise": "noise", "held_out": derived.held_out_for_levels},
    ),
    Stage(
        "companions",
        "companions",
        "data/companions",
        inputs={"corpus": CORPUS, "pictures": PICTURES},
        files=partial(derived.companion_files, ("answers", "pronouns")),
    ),
    Stage(
        "detector",
        "detector",
        "data/detectors/scenes",
        over={"name": "stages.detector"},
        settings={"detector": "detector", "runtime": "runtime"},
        raw=("annotations", "images"),
        priority=2,
    ),
    Stage(
        "extract",
        "extract",
        "data/regions/{shard}",
        "{shard}",
        over={"shard": "stages.shards"},
        inputs={"pictures": PICTURES, "detectors": DETECTORS},
        settings={"shards": "stages.shards", "are_read": derived.regions_are_read, **ON_REGIONS},
        weights=derived.extractor_files,
        code=derived.extractor_code,
        priority=2,
    ),
    PRETRAIN,
    evaluation("evaluate_vqa", PRETRAIN),
    replace(PRETRAIN_GAMMA, priority=1),  # the transferred models wait for one of these
    evaluation("evaluate_gamma", PRETRAIN_GAMMA),
    replace(FROM_SCRATCH, priority=1),
    evaluation("evaluate_from_scratch", FROM_SCRATCH),
    replace(TRANSFER, priority=1),
    evaluation("evaluate_transferred", TRANSFER),
    RESTART,
    evaluation("evaluate_restarted", RESTART),
    DENSE,
    evaluation("evaluate_dense", DENSE, "{model}-dense --seed {seed}"),
    Stage(
        "pair",
        "pair",
        "data/pairs/{task}",
        "{task}",
        over={"task": "stages.writing"},
        inputs={"pictures": PICTURES},
        settings={**OF_THE_TABLES, "pairs": "pairs"},
        raw=derived.text_files,
    ),
    Stage(
        "train_writer",
        "train",
        "data/models/{task}/{model}/seed{seed}",
        "{task} {model} --seed {seed}",
        over=WRITERS,
        inputs={"pairs": "data/pairs/{task}", **SEEN},
        settings={"writing": "writing", "design": derived.of_the_writer, **ON_REGIONS},
        run="{task}/{model}/seed{seed}",
        trains="writing",
    ),
    Stage(
        "evaluate_writer",
        "evaluate writer",
        "data/scores/{task}/{model}/seed{seed}",
        "{task} {model} --seed {seed}",
        over=WRITERS,
        inputs={
            "pairs": "data/pairs/{task}",
            **SEEN,
            "trained": "data/models/{task}/{model}/seed{seed}",
        },
        settings={"decoding": "decoding", **ON_REGIONS},
        run="{task}/{model}/seed{seed}",
    ),
    replace(
        report("writer_report", "stages.writing", FIGURE, {"scores": "data/scores/{name}"}),
        exports=(TABLE, FIGURE, PDF),
        tracked=True,
    ),
    report(
        "vqa_table",
        "stages.vqa_tables",
        TABLE,
        VQA_SCORES,
        cp="data.files.cp_test_questions",
        **METRIC,
    ),
    report(
        "dialog_table",
        "stages.dialog_tables",
        TABLE,
        {"corpus": CORPUS, "companions": COMPANIONS, "scores": SCORES / "dialog"},
        **FIRST,
    ),
    report("vqa_figure", "stages.vqa_figures", FIGURE, VQA_SCORES),
    report("dialog_figure", "stages.dialog_figures", FIGURE, {"scores": SCORES / "dialog"}),
    replace(
        report(
            "claims",
            "stages.claims",
            TABLE,
            {"scores": SCORES},
            models=derived.of_every_model,
            references=derived.references,
            extractor="regions.extractor",
            is_strict=derived.is_cp_strict,
        ),
        exports=(TABLE, "reports/{name}-comparisons.csv", "reports/{name}-seeds.csv"),
    ),
    replace(by_example("categories"), exports=("reports/categories.csv",)),
    replace(by_example("mistakes"), exports=("reports/mistakes.html",), raw=derived.pictures),
    Stage(
        "page",
        "report",
        "data/page",
        "index",
        over={"name": "stages.pages"},
        inputs={"corpus": CORPUS, "reports": REPORTS},
        settings={
            "shown": derived.shown_on_the_page,
            "models": derived.of_every_model,
            "exported": derived.exported,
            "kept": derived.kept,
        },
        exports=tuple(f"reports/{name}" for name in PAGE_FILES),
    ),
    Stage(
        "unlabelled",
        "unlabelled",
        "data/tests/{task}",
        "{task}",
        over={"task": "stages.tests"},
        inputs={"corpus": CORPUS, "pictures": PICTURES, "detectors": DETECTORS},
        settings={"unlabelled": "unlabelled", "imported": derived.imported_stores, **ON_REGIONS},
        raw=derived.unlabelled_files,
        weights=derived.extractor_files,
        code=derived.extractor_code,
    ),
    Stage(
        "submit",
        "submit",
        "data/submissions/{model}",
        "{model}",
        over={"model": "stages.submissions"},
        inputs={
            "corpus": CORPUS,
            "pictures": PICTURES,
            "tests": TESTS,
            "trained": "data/models/{model}",
        },
        settings={"unlabelled": "unlabelled", **ON_REGIONS},
        exports=("reports/submissions/{model}.json",),
        **MODEL_FILES,
        run="{model}",
    ),
)


def planned(settings: Settings) -> Plan:
    return Plan(settings, STAGES)
