"""`vda tune`: one model, trained with several values of a setting. No test data is scored."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from ruamel.yaml import YAMLError

from vda.errors import InputError
from vda.files import hash_of, load_json
from vda.pipeline.folders import MODELS, RECIPES, TRIALS
from vda.pipeline.launch import Launch
from vda.pipeline.model_checks import check_models
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import is_current
from vda.pipeline.runner import run_job
from vda.pipeline.stage import Job
from vda.pipeline.table import planned
from vda.pipeline.tracking import Tracker
from vda.project.naming import runs_named
from vda.runs import ModelName, Run
from vda.settings.loading import PARAMS, load_settings, params_text, read_yaml


def tune(name: str, key: str, texts: Sequence[str]) -> Iterator[str]:
    """Yields the lines to print."""
    plan = planned(load_settings(text=(launch := Launch(params_text())).params))
    runs = runs_named(plan, name)
    if (parts := ModelName.of(runs[0].model)).is_dense:
        raise InputError(
            f"{name} is trained by the settings under dense. Change those in {PARAMS}."
        )
    design = parts.plain
    values = {text: _value(text) for text in [t for text in texts for t in text.split(",") if t]}
    plans = {text: _with_override(plan, design, key, value) for text, value in values.items()}
    for trial in plans.values():
        check_models(trial)
    if key not in {k for part in _read_by(next(iter(plans.values())), runs[0]) for k in part}:
        raise InputError(f"{name} does not read {key}. Name a setting that it uses.")
    _run_what_is_needed(plan, [plan.job(MODELS / run.path) for run in runs], launch)

    trials = {
        text: [_trial(plans[text], run, key, values[text], launch) for run in runs]
        for text in plans
    }
    scores = {text: [*map(fmean, zip(*seeds, strict=True))] for text, seeds in trials.items()}
    best = max(scores, key=lambda text: scores[text][-1])
    heading = [
        key,
        f"validation {'accuracy' if runs[0].task == 'vqa' else 'MRR'}",
        "shifted priors",
    ]
    yield _line(heading[: 1 + len(scores[best])])
    yield from (_line([text, *(f"{score:.2f}" for score in scores[text])]) for text in scores)
    yield f"The best is {best}. To use it, set model.overrides.{design}.{key} to it in {PARAMS}."
    if runs[0].split == "cp" and plan.settings.split.versions > 1:
        yield "In the other versions of the CP split, some of these questions are test questions."
    yield f"`mlflow ui` shows the runs side by side, in the experiment {runs[0].task}-tuning."


def _line(cells: list[str]) -> str:
    return "".join(f"{cell:<20}" for cell in cells).rstrip()


def _value(text: str) -> Any:
    try:
        return read_yaml(text)
    except (YAMLError, ValueError):
        raise InputError(f"{text!r} is not a valid value. Write it as in {PARAMS}.") from None


def _with_override(plan: Plan, model: str, key: str, value: Any) -> Plan:
    overrides = plan.settings.model.overrides
    overrides = overrides | {model: overrides.get(model, {}) | {key: value}}
    section = plan.settings.model.model_copy(update={"overrides": overrides})
    return planned(plan.settings.model_copy(update={"model": section}))


def _read_by(plan: Plan, run: Run) -> list[dict[str, Any]]:
    job = plan.job(MODELS / run.path)
    return [plan.settings_of(job)[part] for part in ("model", job.stage.trains)]


def _run_what_is_needed(plan: Plan, jobs: list[Job], launch: Launch) -> None:
    for job in plan.with_ancestors(jobs):
        if job not in jobs and not is_current(plan, job):
            run_job(plan, job, launch)


def _trial(plan: Plan, run: Run, key: str, value: Any, launch: Launch) -> list[float]:
    """The validation score of the best epoch, and for CP also its score under shifted priors.

    A finished trial is not trained again.
    """
    place = Path(run.path, f"{key}-{hash_of(value)[:8]}")
    job = replace(
        plan.job(MODELS / run.path),
        folder=TRIALS / place,
        recipe_file=RECIPES.with_name("trials") / f"{place}.json",
    )
    tracker = Tracker(plan, trial=(job, f"{key}={value}"))
    if is_current(plan, job):
        tracker.track([job])
    else:
        run_job(plan, job, launch, tracker)
    epoch = load_json(job.folder / "model.json")["epoch"]
    curves = load_json(job.folder / "curves.json")
    score = curves["held_out"][epoch - 1][1]
    tracker.log_result(run, "kept_held_out", score)
    return [score, *(shifted for _, shifted in curves.get("kept/shifted", []))]
