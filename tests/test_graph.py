"""The Snakefile, dvc.yaml and the plan describe one graph, and a job's code is what it imports."""

import re
import shutil
from pathlib import Path

import grimp
import pytest
from dvc.repo import Repo

from vda.settings.loading import load_settings
from vda.stages.code import CODE, PACKAGE
from vda.pipeline.plan import DIGESTS, Plan

from helpers import edit_params, sh, write_parallel

# These decide which job runs and how it is reported, never what it computes.
PLUMBING = {"vda.errors", "vda.files", "vda.progress", "vda.settings.schema"}
PLUMBING |= {"vda.pipeline.plan", "vda.pipeline.runner", "vda.pipeline.tracking"}
PLUMBING |= {"vda.pipeline.processes", "vda.read_ahead"}


def snakemake_graph(project):
    """command -> (the folders that it waits for, its outputs), from a dry run."""
    output = sh(project, "snakemake", "--cores", 1, "--dry-run", "--printshellcmds")
    jobs = re.findall(
        r"^rule \w+:\n\s+input: ([^\n]*)\n\s+output: ([^\n]*)\n.*?(vda [^\n]*) \|& tee",
        output,
        re.MULTILINE | re.DOTALL,
    )

    def paths(text):
        return {path.removesuffix("/receipt.json") for path in text.split(", ")} - {
            "data/tmp/force"
        }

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
        edit_params(project, {"sweep.seeds": [0, 7], "sweep.gammas": [0, 1e-5, 0.5, 1.0]})
        edit_params(project, {"sweep.dense": ["lf", "vda"], "stages.writing": ["captions"]})
        edit_params(project, {"sweep.transferred": ["vda", "vda-gen"]})
        edit_params(project, {"stages.tests": ["vqa", "dialog"], "unlabelled.images": ["test"]})
        edit_params(project, {"unlabelled.questions": "q.json", "unlabelled.dialogs": "d.json"})
        edit_params(
            project, {"stages.submissions": ["vqa/cp/vda-0.5/seed7", "dialog/lf-dense/seed0"]}
        )
    monkeypatch.chdir(project)
    plan = {f"vda {job.command}": job for job in Plan(load_settings()).jobs}

    with Repo(str(project)) as repo:
        index, dvc = repo.index, {}
        for stage in index.stages:
            if stage.always_changed:  # Snakemake has the weights' hashes from the receipts
                assert (stage.cmd, stage.outs[0].def_path) == ("vda digest", str(DIGESTS))
                continue
            upstream = {other.outs[0].def_path for other in index.graph.successors(stage)}
            weights = {str(DIGESTS / name) for name in [plan[stage.cmd].weights] if name}
            assert (str(DIGESTS) in upstream) == bool(weights)
            upstream.discard(str(DIGESTS))
            dvc[stage.cmd] = upstream, {out.def_path for out in stage.outs}
            job, deps = plan[stage.cmd], {dep.def_path for dep in stage.deps}
            assert {key for dep in stage.params for key in dep.params} == set(job.params)
            raw = [] if job.raw is None else [load_settings().data.root]
            code = [f"src/vda/{path}" for path in CODE[job.stage]]
            watched = {"resolve": "models", "index": "data/imported"}.get(job.stage, "params.yaml")
            assert deps | {"params.yaml"} == {
                "params.yaml",
                watched,
                *map(str, job.needs),
                *raw,
                *code,
                *weights,
            }
            filled = {out.def_path for other in index.stages for out in other.outs}
            assert all(
                Path(d).exists() or any(Path(f).is_relative_to(d) for f in filled)
                for d in deps - weights
            )
    assert dvc.keys() == plan.keys()
    assert snakemake_graph(project) == dvc


@pytest.mark.parametrize("stage", CODE)
def test_a_jobs_code_covers_what_it_imports(stage):
    graph = grimp.build_graph("vda", cache_dir=None)
    for module in PLUMBING:
        graph.remove_module(module)
    imported = {f"vda.stages.{stage}", *graph.find_upstream_modules(f"vda.stages.{stage}")}
    listed = ["vda." + path.removesuffix(".py").replace("/", ".") for path in CODE[stage]]
    listed = [name for name in listed if not name.endswith(".html")]
    assert all((PACKAGE / path).exists() for path in CODE[stage])
    assert {m for m in imported if not any(f"{m}.".startswith(f"{p}.") for p in listed)} == set()
    assert [p for p in listed if not any(f"{m}.".startswith(f"{p}.") for m in imported)] == []
