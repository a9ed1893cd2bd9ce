"""What a command takes from the project in which it is run."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from vda.datasets.roles import NO_OPTIONS, Options
from vda.errors import InputError
from vda.pipeline.folders import MODELS
from vda.pipeline.plan import Plan
from vda.runs import Run
from vda.settings.loading import PARAMS, load_settings


def runs_named(plan: Plan, name: str) -> list[Run]:
    """The runs of one model, such as updn, vda-0.5 or dialog/vda.

    A full folder name selects one seed.
    """
    wanted, found = Path(name).as_posix().rpartition(f"{MODELS}/")[2], defaultdict(list)
    for run in plan.runs("vqa") + plan.runs("dialog"):
        model = run.path.rpartition("/")[0]
        if (
            any(f"/{path}".endswith(f"/{wanted}") for path in (model, run.path))
            or run.model == wanted
        ):
            found[model].append(run)
    if len(found) == 1:
        return next(iter(found.values()))
    known = dict.fromkeys(run.path.rpartition("/")[0] for run in plan.runs())
    fault = "could be several models" if found else "is not a file or a model of the sweep"
    raise InputError(f"{name} {fault}. Choose from {', '.join(found or known)}.")


def options_for(file: Path | None, given: Options) -> Options:
    """The options for reading a file.

    With no flags, the project's columns apply. For the project's own tables, its test rows apply
    too.
    """
    if given.without("prediction") != NO_OPTIONS or not (file and PARAMS.exists()):
        return given
    data = load_settings().data
    options = replace(data.options, columns={**data.columns, **given.columns})
    if file.resolve() in {Path(data.root, name).resolve() for name in data.files.paths}:
        return replace(options, borrowed=True)
    return replace(options.without("rows"), test_where=None, borrowed=True)


def pictures_for(file: Path) -> Path:
    """The project's data root if the file is under it, and otherwise the file's folder."""
    root = Path(load_settings().data.root) if PARAMS.exists() else file.parent
    return root if file.resolve().is_relative_to(root.resolve()) else file.parent
