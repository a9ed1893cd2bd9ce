"""The rules, dvc.yaml and the commands follow from the table, and a job's code from its imports."""

import inspect
import re
import shutil
from importlib import import_module
from pathlib import Path

import grimp
import networkx as nx
import pytest
from dvc.repo import Repo

from vda.pipeline.code import NOT_FOLLOWED, PACKAGE, Code
from vda.pipeline.digests import Digests
from vda.pipeline.dvc_file import dvc_text
from vda.pipeline.folders import CONTENTS, RECIPES
from vda.pipeline.recipes import code_of, write_recipe
from vda.pipeline.table import STAGES, planned
from vda.project.presets import preset_params
from vda.settings.loading import load_settings, read_yaml

from helpers import (
    CHECKOUT,
    assert_refused,
    copy_package,
    edit_params,
    jobs_run,
    sh,
    write_parallel,
)

EVERY_STAGE = {
    **{"sweep.seeds": [0, 7], "sweep.gammas": [0, 1e-5, 0.5, 1.0], "sweep.dense": ["lf", "vda"]},
    **{"sweep.transferred": ["vda", "vda-gen"], "stages.writing": ["captions"]},
    **{"sweep.from_scratch": ["lf", "vda-scratch"], "sweep.restarted": ["control-start"]},
    **{"stages.tests": ["vqa", "dialog"], "unlabelled.images": ["test"]},
    **{"unlabelled.questions": "q.json", "unlabelled.dialogs": "d.json"},
    "stages.submissions": ["vqa/cp/vda-0.5/seed7", "dialog/lf-dense/seed0"],
}
NEW_STAGE = '''
"""Count the words."""


def run(corpus, exports, text):
    exports[0].write_text(f"{(corpus / 'tokenizer.json').exists()} {text.max_tokens}")
'''
NEW_ENTRY = """
STAGES += (
    Stage(
        "words",
        "words",
        "data/words",
        inputs={"corpus": CORPUS},
        settings={"text": "text"},
        exports=("reports/words.txt",),
    ),
)
"""


def snakemake_graph(project):
    """command -> (the folders that it waits for, its outputs), from a dry run."""
    output = sh(project, "snakemake", "--cores", 1, "--dry-run", "--printshellcmds")
    jobs = re.findall(
        r"^rule \w+:\n\s+input: ([^\n]*)\n\s+output: ([^\n]*)\n.*?(vda [^\n]*) 2>&1 \| tee",
        output,
        re.MULTILINE | re.DOTALL,
    )

    def paths(text):
        return {
            path.removesuffix(" (update)").removesuffix("/receipt.json")
            for path in text.split(", ")
        } - {"data/tmp/force"}

    return {command: (paths(inputs), paths(outputs)) for inputs, outputs, command in jobs}


@pytest.mark.parametrize(
    "data", ["demo", "sweep", "real", "blind", "questions", "dialogs", "parallel"]
)
def test_the_two_graphs_agree(data, own_scenes, vda, tmp_path, monkeypatch):
    project = tmp_path / "project"
    if lacking := {"blind": "images", "questions": "visdial", "dialogs": "vqa"}.get(data):
        shutil.rmtree(own_scenes / lacking)
    if data == "parallel":
        own_scenes = write_parallel(tmp_path / "text")
    source = () if data in ("demo", "sweep") else ("--data", own_scenes)
    assert vda("init", project, *source)[0] == 0
    if data == "sweep":
        edit_params(project, EVERY_STAGE)
    monkeypatch.chdir(project)
    whole = planned(load_settings())
    plan = {f"vda {job.command}": job for job in whole.jobs}

    for job in plan.values():
        write_recipe(whole, job, {})
    with Repo(str(project)) as repo:
        index, dvc = repo.index, {}
        for stage in index.stages:
            if stage.always_changed:  # Snakemake works the recipes out as it builds its graph
                assert (stage.cmd, stage.outs[0].def_path) == ("vda recipes", str(RECIPES))
                continue
            upstream = {other.outs[0].def_path for other in index.graph.successors(stage)}
            upstream.remove(str(RECIPES))
            outs = {out.def_path for out in stage.outs}
            outs.remove(str(CONTENTS / plan[stage.cmd].folder))
            dvc[stage.cmd] = upstream, outs
            recipe, *deps = (Path(dep.def_path) for dep in stage.deps)
            assert recipe == plan[stage.cmd].recipe_file
            filled = [Path(out.def_path) for other in index.stages for out in other.outs]
            for dep in deps:  # DVC fails on one that is missing
                assert dep.exists() or any(
                    f.is_relative_to(dep) or f in dep.parents for f in filled
                )
    assert dvc.keys() == plan.keys()
    assert snakemake_graph(project) == dvc


def test_the_checkouts_files_are_current():
    """`make dvc.yaml` writes the first anew."""
    assert (CHECKOUT / "dvc.yaml").read_text() == dvc_text()
    assert not re.search(r"\.py\b|src/|vda\.\w", dvc_text())
    assert read_yaml(CHECKOUT / "params.yaml") == preset_params("demo")


def test_the_docs_draw_the_tables_graph(vda, tmp_path, monkeypatch):
    vda("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    edit_params(tmp_path, EVERY_STAGE)
    plan = planned(load_settings())
    assert {job.stage for job in plan.jobs} == set(STAGES)
    graph = nx.DiGraph((a.stage.name, b.stage.name) for b in plan.jobs for a in plan.upstream(b))
    reduced, names = nx.transitive_reduction(graph), [stage.name for stage in STAGES]
    arrows = [
        f"    {first} --> {' & '.join(then for then in names if reduced.has_edge(first, then))}\n"
        for first in names
        if reduced.out_degree(first)
    ]
    expected = f"```mermaid\nflowchart LR\n{''.join(arrows)}```"
    assert expected in (CHECKOUT / "docs/explanation/architecture.md").read_text(), expected


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.name)
def test_a_stage_takes_its_settings_and_its_code_covers_its_imports(stage, tmp_path):
    module = f"vda.stages.{stage.module or stage.name}"
    taken = inspect.signature(import_module(module).run).parameters
    assert stage.settings.keys() - taken.keys() <= {"regions"}  # which comes as `sources`

    graph = grimp.build_graph("vda", cache_dir=None)
    for name in [
        m for m in graph.modules if f"{m}.".startswith(tuple(f"{n}." for n in NOT_FOLLOWED))
    ]:
        graph.remove_module(name)
    graph.remove_module("vda.nn")  # of which only the names that are imported count
    files = Code(Digests(tmp_path / "none.json")).files([module])
    found = {".".join(p.relative_to(PACKAGE.parent).with_suffix("").parts) for p in files}
    assert graph.find_upstream_modules(module) <= {name.removesuffix(".__init__") for name in found}
    assert not [name for name in found if re.match(r"vda\.models\.(vqa|dialog)\.(?!dense)", name)]


def test_a_trainings_code_has_no_reader(vda, tmp_path, monkeypatch):
    vda("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    edit_params(tmp_path, EVERY_STAGE)
    plan = planned(load_settings())
    jobs = [job for job in plan.jobs if job.stage.trains or job.stage.name == "extract"]
    found = {p.stem for job in jobs for p in code_of(plan, job)[0] if p.parent.name == "datasets"}
    assert found <= {"options", "pickles", "pictures", "words"}


@pytest.mark.parametrize("runner", ["snakemake", "dvc"])
def test_a_new_stage_is_its_function_and_one_entry(own_scenes, vda, tmp_path, runner):
    package = copy_package(tmp_path)
    (package / "stages/words.py").write_text(NEW_STAGE)
    with (package / "pipeline/table.py").open("a") as table:
        table.write(NEW_ENTRY)
    project, new = tmp_path / "p", {"PYTHONPATH": str(package.parent)}
    shutil.rmtree(own_scenes / "images")
    assert vda("init", project, "--preset", "tiny", "--data", own_scenes)[0] == 0

    command = ["snakemake", "--cores", 1, "reports/words.txt"]
    if runner == "dvc":
        assert "Run `vda init .`" in sh(project, "dvc", "repro", "tokenize", status=255, **new)
        sh(project, "vda", "init", ".", **new)
        command = ["dvc", "repro", "words"]
    assert jobs_run(sh(project, *command, **new)) == {
        "data/pictures",
        "data/corpus",
        "reports/words.txt",
    }
    assert (project / "reports/words.txt").read_text() == "True 20"


def test_a_key_that_is_left_out_takes_its_default(vda, tmp_path, monkeypatch):
    vda("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    whole = load_settings()
    Path("params.yaml").write_text(
        "version: 1\n# mine\nsweep: {seeds: [3]}\nmodel: {overrides: {}}\n"
    )
    short = load_settings()
    assert (short.sweep.seeds, short.model.overrides, short.pretrain.patience) == ([3], {}, None)
    assert (short.data, short.stages, short.noise) == (whole.data, whole.stages, whole.noise)

    assert vda("init", ".")[0] == 0  # which writes out the lists that DVC needs
    assert (load_settings(), "# mine" in Path("params.yaml").read_text()) == (short, True)
    with Repo(".") as repo:
        assert len(repo.index.stages) == len(planned(short).jobs) + 1

    Path("params.yaml").write_text("data: {files: {train_dialogs: d.csv}}\n")
    assert_refused(vda("index"), "data.files names no questions")  # and not those of the scenes
