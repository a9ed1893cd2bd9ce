"""MLflow: one run per trained model, found again by its recipe. A failure here loses no result."""

import logging
import os
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate, ParamSpec
from urllib.parse import quote, urlsplit

from filelock import FileLock

from vda.files import hash_of, load_json
from vda.pipeline.folders import MODELS, RECEIPT, SCORES, SCRATCH
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import read_receipt
from vda.pipeline.recipes import Recipe
from vda.pipeline.stage import Job
from vda.progress import say
from vda.runs import Run
from vda.settings.loading import PARAMS
from vda.versions import versions

P = ParamSpec("P")
Curves = Mapping[str, Sequence[Sequence[Any]]]  # name -> [(step, value)]

STORE = Path("mlflow.db")  # what plain `mlflow ui` serves
LOCAL_PAGE = "http://127.0.0.1:5000"  # the address of `mlflow ui`
SHOWN = "runs.json"  # in a report's folder: the runs that its figure shows


def _warn_on_failure(
    method: Callable[Concatenate["Tracker", P], None],
) -> Callable[Concatenate["Tracker", P], None]:
    """After one failure and one warning, the tracker does nothing more."""

    def attempt(tracker: "Tracker", /, *args: P.args, **kwargs: P.kwargs) -> None:
        try:
            if not tracker.failed:
                method(tracker, *args, **kwargs)
        except Exception as error:
            tracker.failed = True
            reason = str(error).partition("\n")[0]
            say(f"warning: MLflow failed ({reason:.200}). Run `vda track` to log the runs later.")

    return attempt


class Tracker:
    """Logs runs to MLflow. Every method can be repeated, since only what MLflow lacks is sent."""

    def __init__(self, plan: Plan, trial: tuple[Job, str] | None = None) -> None:
        """A `trial` is a labelled training outside the sweep. It has no test scores."""
        self.plan, self._trial = plan, trial
        self.failed = False
        self._ids: dict[Run, str] = {}
        self._experiments: dict[Run, str] = {}
        self._last_step: dict[tuple[str, str], int] = {}

    def track(self, jobs: Iterable[Job]) -> None:
        """Log the results of the jobs that have finished."""
        runs, figures = dict[Run, None](), []
        for job in jobs:
            concerned = self.plan.upstream(job) if job.stage.tracked else [job]
            runs |= dict.fromkeys(other.run for other in concerned if other.run)
            if (job.folder / SHOWN).exists():
                figures += [
                    (Run.at(p), job.exports[-1].with_suffix(".png"))
                    for p in load_json(job.folder / SHOWN)
                ]
        for run in runs:
            self.enter(run)
        for run, figure in figures:
            self.add_figure(run, figure)

    def links(self) -> dict[str, str]:
        """The link to each planned model's runs in MLflow, by TASK/VARIANT."""
        rows = defaultdict(list)
        for run in self.plan.runs():
            self.enter(run)
            if run in self._ids:
                rows[f"{run.task}/{run.variant}"].append(run)
        server = urlsplit(_uri())
        base = LOCAL_PAGE
        if server.scheme in ("http", "https"):  # drop any user name and password
            base = f"{server.scheme}://{server.netloc.rpartition('@')[2]}{server.path.rstrip('/')}"

        def link(runs: list[Run]) -> str:
            chosen = quote(f"attributes.run_id IN ({','.join(repr(self._ids[r]) for r in runs)})")
            return f"{base}/#/experiments/{self._experiments[runs[0]]}/runs?searchFilter={chosen}"

        return {row: link(runs) for row, runs in rows.items()}

    def watch(self, run: Run, recipe: Recipe, curves: Curves) -> None:
        """Log the curves of a training that is still running."""
        if run not in self._ids:
            self.set_status(run, recipe, "RUNNING")
        self.log_curves(run, recipe, curves)

    @_warn_on_failure
    def log_curves(self, run: Run, recipe: Recipe, curves: Curves) -> None:
        run_id, points = self._id(run, recipe), []
        for name, curve in curves.items():
            if (last := self._last_step.get((run_id, name))) is None:
                history = self._client.get_metric_history(run_id, name)
                last = max((point.step for point in history), default=0)
            points += [(name, step, value) for step, value in curve if step > last]
            self._last_step[run_id, name] = max(last, curve[-1][0])
        self._send(run_id, points)

    @_warn_on_failure
    def enter(self, run: Run) -> None:
        """Bring a trained model's run up to date with its saved curves and scores."""
        trial = self._trial_of(run)
        folder, scores = trial[0].folder if trial else MODELS / run.path, SCORES / run.path
        if not (folder / RECEIPT).exists():
            return
        run_id = self._id(run, recipe := _recipe(folder))
        if not self._client.list_artifacts(run_id):
            from vda.reports.curves import draw_curves

            self.log_curves(run, recipe, curves := load_json(folder / "curves.json"))
            self._client.log_figure(run_id, draw_curves(curves, run.name), "curves.png")
        if (entry := self._client.get_run(run_id)).info.status != "FINISHED":
            self._client.set_terminated(run_id)
        scored = (scores / RECEIPT).exists() and _recipe(scores)["inputs"].get(folder.as_posix())
        if scored == read_receipt(folder)["outputs"]:  # the scores are not an earlier model's
            found = load_json(scores / "scores.json")
            if (rule := found.pop("rule", None)) != entry.data.tags.get("rule"):
                self._client.set_tag(run_id, "rule", rule)
            final = _flat(found, "/", "test/").items()
            logged = entry.data.metrics
            self._send(run_id, [(k, 0, v) for k, v in final if v not in (None, logged.get(k))])

    @_warn_on_failure
    def log_result(self, run: Run, name: str, value: float) -> None:
        if self._client.get_run(self._ids[run]).data.metrics.get(name) != value:
            self._send(self._ids[run], [(name, 0, value)])

    @_warn_on_failure
    def add_figure(self, run: Run, figure: Path) -> None:
        if (MODELS / run.path / RECEIPT).exists() and figure.exists():
            self.enter(run)
            self._client.log_artifact(self._ids[run], str(figure))

    @_warn_on_failure
    def set_status(self, run: Run, recipe: Recipe, status: str) -> None:
        update = self._client.update_run if status == "RUNNING" else self._client.set_terminated
        update(self._id(run, recipe), status)

    def _trial_of(self, run: Run) -> tuple[Job, str] | None:
        return self._trial if self._trial and self._trial[0].run == run else None

    def _id(self, run: Run, recipe: Recipe) -> str:
        if run not in self._ids:
            client, digest = self._client, recipe.get("first") or hash_of(recipe)
            start = self.plan.pretraining(run)
            links = {}
            if start:
                links["pretraining_run"] = self._id(start, _recipe(MODELS / start.path))
            with _lock():
                experiment = experiment_named(
                    client, run.task + "-tuning" * bool(self._trial_of(run))
                )
                self._experiments[run] = experiment
                if _uri() in (_own_uri(), f"sqlite:///{STORE}"):
                    _make_portable(experiment)
                found = client.search_runs([experiment], f"tags.recipe = '{digest}'")
                self._ids[run] = (
                    found[0].info.run_id
                    if found
                    else self._create(experiment, run, recipe, {"recipe": digest} | links)
                )
        return self._ids[run]

    def _create(self, experiment: str, run: Run, recipe: Recipe, tags: dict[str, str]) -> str:
        from mlflow.entities import Param

        facts = {k: v for k, v in run._asdict().items() if k != "task"} | {
            "data": self.plan.settings.data.name
        }
        identity = {key: str(value) for key, value in facts.items() if value is not None}
        name = f"{run.name} {trial[1]}" if (trial := self._trial_of(run)) else run.name
        made_with = read_receipt(MODELS / run.path).get("versions") if "first" in recipe else None
        tags |= _flat(made_with or versions(), ".", "version.")
        created = self._client.create_run(experiment, tags=identity | tags, run_name=name)
        settings = identity | _flat(recipe["settings"], ".")
        params = [Param(key, str(value)) for key, value in settings.items()]
        self._client.log_batch(created.info.run_id, params=params)
        return created.info.run_id

    def _send(self, run_id: str, points: Sequence[tuple[str, int, float]]) -> None:
        from mlflow.entities import Metric

        now = int(1000 * time.time())
        self._client.log_batch(run_id, [Metric(name, v, now, step) for name, step, v in points])

    @cached_property
    def _client(self) -> Any:
        return open_client()


def open_client() -> Any:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    with _lock() if PARAMS.exists() else nullcontext():
        return MlflowClient(_uri())


def experiment_named(client: Any, name: str) -> str:
    if found := client.get_experiment_by_name(name):
        if found.lifecycle_stage == "active":
            return found.experiment_id
        # A deleted experiment keeps its name taken, and only an active one can be renamed.
        client.restore_experiment(found.experiment_id)
        client.rename_experiment(found.experiment_id, f"{name}-deleted-{found.experiment_id}")
        client.delete_experiment(found.experiment_id)
    opens_on_runs = {"mlflow.experimentKind": "custom_model_development"}
    return client.create_experiment(name, tags=opens_on_runs)


def _own_uri() -> str:
    return f"sqlite:///{STORE.absolute()}"


def _uri() -> str:
    return os.getenv("MLFLOW_TRACKING_URI") or _own_uri()


def _make_portable(experiment: str) -> None:
    """Store the figures' folders relative to the project, so that they move with it.

    MLflow reads relative paths, but its API makes each one absolute, and can change none later.
    """
    ours = (
        "experiment_id = ? OR experiment_id IN "
        "(SELECT experiment_id FROM runs JOIN tags USING (run_uuid) WHERE key = 'recipe')"
    )
    with closing(sqlite3.connect(STORE, timeout=60)) as store, store:
        for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
            query = f"SELECT {column} FROM {table} WHERE {ours}"
            for (path,) in store.execute(query, [experiment]).fetchall():
                if local := re.fullmatch(r"(?:file:)?/.*/(mlruns/\d+(/\w+/artifacts)?)", path):
                    change = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                    store.execute(change, [local[1], path])


def _lock() -> FileLock:
    """Without this lock, parallel jobs crash when creating the database, or create a run twice."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    return FileLock(SCRATCH / "mlflow.lock")


def _recipe(folder: Path) -> Recipe:
    """A folder's recipe. A kept model is identified by the recipe that `first` made it."""
    receipt = load_json(folder / RECEIPT)
    return receipt["recipe"] | ({"first": receipt["first"]} if "first" in receipt else {})


def _flat(nested: Mapping[str, Any], separator: str, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        inner = isinstance(value, dict)
        flat |= (
            _flat(value, separator, prefix + key + separator) if inner else {prefix + key: value}
        )
    return flat
