"""The jobs that params.yaml asks for."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from vda.errors import InputError
from vda.pipeline.code import Code
from vda.pipeline.digests import Digests
from vda.pipeline.folders import IMPORTED, MODELS, REGIONS, REPORTS, SCENES, SCRATCH
from vda.pipeline.stage import PLACEHOLDER, Job, Stage
from vda.pipeline.weights import model_files
from vda.runs import Run
from vda.settings.schema import Settings


class Plan:
    def __init__(self, settings: Settings, stages: Iterable[Stage]) -> None:
        self.settings = settings
        self.jobs = [job for stage in stages for job in self._jobs_of(stage)]  # in order
        self._at = {job.folder: job for job in self.jobs}
        self._within: dict[Path, list[Job]] = {}
        for job in self.jobs:
            for folder in job.folder, *job.folder.parents:
                self._within.setdefault(folder, []).append(job)
        self._model_files: dict[str, list[Path]] = {}

    def job(self, folder: Path | str) -> Job:
        if (folder := Path(folder)) not in self._at:
            raise InputError(self._why_not(folder))
        return self._at[folder]

    def within(self, *folders: Path) -> list[Job]:
        return [job for folder in folders for job in self._within.get(folder, [])]

    def upstream(self, job: Job) -> list[Job]:
        return self.within(*job.inputs.values(), *([SCENES] if job.stage.raw else []))

    def with_ancestors(self, jobs: Iterable[Job]) -> list[Job]:
        """These jobs and all the jobs that they depend on, in order."""
        needed = set(jobs)
        for job in reversed(self.jobs):
            needed.update(self.upstream(job) if job in needed else ())
        return [job for job in self.jobs if job in needed]

    def runs(self, task: str = "") -> list[Run]:
        return [job.run for job in self.within(MODELS / task) if job.run]

    def pretraining(self, run: Run) -> Run | None:
        """The VQA model that a dialog model starts from."""
        start = self.job(MODELS / run.path).inputs.get("start")
        return self.job(start).run if start and start.is_relative_to(MODELS / "vqa") else None

    def settings_of(self, job: Job) -> dict[str, Any]:
        """All the settings that the job is given."""
        return {
            name: self.settings.lookup(source) if isinstance(source, str) else source(self, job)
            for name, source in job.stage.settings.items()
        }

    def raw_of(self, job: Job) -> list[str]:
        """The paths under data.root that the job reads."""
        raw = job.stage.raw
        return list(raw(self, job) if callable(raw) else raw)

    def processes(self, stage: Stage) -> int:
        return self.settings.lookup(f"{stage.trains}.processes") if stage.trains else 1

    @property
    def imported_stores(self) -> list[Path]:
        """The imported feature files.

        The settings allow them only with the extractor `imported`.
        """
        return [IMPORTED / name / "regions.h5" for name in self.settings.regions.stores]

    @property
    def stores(self) -> list[Path]:
        """The feature files. With no extractor, old shards must not be read."""
        if self.settings.regions.extractor in ("none", "imported"):
            return self.imported_stores
        return [shard.folder / "regions.h5" for shard in self.within(REGIONS)]

    @cached_property
    def digests(self) -> Digests:
        return Digests(SCRATCH / "digests.json")

    @cached_property
    def code(self) -> Code:
        return Code(self.digests)

    def model_files(self, name: str) -> list[Path]:
        """The files of a pretrained model. They are cached, since finding them may ask the hub."""
        if name not in self._model_files:
            self._model_files[name] = model_files(name)
        return self._model_files[name]

    def fill(self, text: Path | str, entries: dict[str, Any]) -> str:
        def value(name: str) -> str:
            return str(self.settings.lookup(name) if "." in name else entries[name])

        return PLACEHOLDER.sub(lambda found: value(found[1]), str(text))

    def _jobs_of(self, stage: Stage) -> Iterator[Job]:
        for values in product(*map(self.settings.lookup, stage.over.values())):
            entries = dict(zip(stage.over, values, strict=True))
            yield Job(
                Path(self.fill(stage.folder, entries)),
                stage,
                entries,
                self.fill(stage.line, entries),
                {name: Path(self.fill(path, entries)) for name, path in stage.inputs.items()},
                tuple(Path(self.fill(path, entries)) for path in stage.exports),
                Path(self.fill(stage.recipe, entries)),
                Run.at(self.fill(stage.run, entries)) if stage.run else None,
            )

    def _why_not(self, folder: Path) -> str:
        files, name = self.settings.data.files, folder.name

        def is_report_on(task: str) -> bool:
            lists = f"stages.{task}_tables", f"stages.{task}_figures"
            return folder.parent == REPORTS and any(name in self.settings.choices(k) for k in lists)

        if is_report_on("vqa") and not files.train_questions:
            return f"{name} needs VQA questions, and data.files names none."
        if is_report_on("dialog") and not files.train_dialogs:
            return f"{name} needs dialogs, and data.files names none."
        if name == "translation" and not files.train_source:
            return "translation needs parallel text, and data.files names none."
        if name in ("captions", "translation"):
            return f"{name} is optional. Add it to stages.writing in params.yaml."
        if folder.is_relative_to(submissions := "data/submissions"):
            return (
                f"Submissions are optional. In params.yaml, add {folder.relative_to(submissions)} "
                "to stages.submissions, and its task to stages.tests."
            )
        return f"params.yaml plans no job for {folder}. Add it under sweep or stages."
