"""The command of each stage, generated from the table of stages."""

import ast
from collections import defaultdict
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any

from typer import Argument, Option, Typer

from vda.pipeline.code import PACKAGE
from vda.pipeline.launch import end_with, this_launch
from vda.pipeline.runner import run_job
from vda.pipeline.stage import PLACEHOLDER, Stage
from vda.pipeline.table import STAGES, planned
from vda.settings.loading import load_settings

PANEL = "Pipeline stages, run in a project's root by Snakemake, by DVC or by hand"
TYPES: dict[str, Any] = {"seed": int, "shard": int, "gamma": float | None}  # the others are text
DEFAULTS = {"seed": 0, "gamma": None, "kind": "words"}
SHARED = {  # the help of commands that serve several modules
    "evaluate": "Score a trained model.",
    "report": "Write a report into reports/: a table, a figure, claims, categories, mistakes or "
    "index.",
}


def add_commands(app: Typer) -> None:
    by_command = defaultdict(list)
    for stage in STAGES:
        by_command[stage.command].append(stage)
    groups = {"": app}
    for command, stages in by_command.items():
        group, _, word = command.rpartition(" ")
        if group not in groups:
            groups[group] = Typer(help=SHARED.get(group), no_args_is_help=True)
            app.add_typer(groups[group], name=group, rich_help_panel=PANEL)
        text = SHARED.get(command) or _docstring(stages[0])
        groups[group].command(word, help=text, rich_help_panel=PANEL)(_command(stages))


def _command(stages: list[Stage]) -> Callable[..., None]:
    """Stages that share a command have the first one's arguments, and all their options."""
    arguments = PLACEHOLDER.findall(stages[0].arguments.partition("--")[0])
    options = [name for stage in stages for name in stage.over if f"--{name}" in stage.arguments]

    def parameter(name: str, kind: Any) -> Parameter:
        lists = dict.fromkeys(stage.over[name] for stage in stages if name in stage.over)
        text = f"An entry of {' or '.join(lists)} in params.yaml."
        annotation = Annotated[TYPES.get(name, str), kind(help=text)]  # type: ignore[valid-type]
        default = DEFAULTS.get(name, Parameter.empty)
        return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    def command(**given: Any) -> None:
        _run(stages, given)

    parameters = [parameter(name, Argument) for name in arguments]
    parameters += [parameter(name, Option) for name in dict.fromkeys(options)]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in parameters}
    return command


def _run(stages: list[Stage], given: dict[str, Any]) -> None:
    if (launch := this_launch()).runner:
        end_with(launch.runner)
    plan = planned(load_settings(text=launch.params))
    if "model" in given:
        given["model"] = given["model"].removeprefix("data/models/")
    if given.get("gamma") is not None:  # as params.yaml writes it: 1, and not 1.0
        gamma = next((g for g in plan.settings.sweep.gammas if g == given["gamma"]), given["gamma"])
        given["model"] += f"-{gamma}"
    line = plan.fill(stages[0].line, given)
    named = (job for job in plan.jobs if job.command == line)
    job = next(named, None) or plan.job(plan.fill(stages[0].folder, given))
    run_job(plan, job, launch)


def _docstring(stage: Stage) -> str | None:
    """The docstring of the stage's module, read without an import, since most stages load torch."""
    module = PACKAGE / f"stages/{stage.module or stage.name}.py"
    return ast.get_docstring(ast.parse(module.read_bytes()))
