"""The jobs that params.yaml asks for, and what each one depends on."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

from vda.errors import InputError
from vda.settings import Settings

RECEIPT = "receipt.json"
SCRATCH = Path("data/tmp")
SCENES = Path("data/scenes")
DETECTORS = Path("data/detectors")
PICTURES = Path("data/pictures")
REGIONS = Path("data/regions")
CORPUS = Path("data/corpus")
SPLITS = Path("data/splits")
NOISE = Path("data/noise/words")
MODELS = Path("data/models")
SCORES = Path("data/scores")
REPORTS = Path("data/reports")


class Run(NamedTuple):
    """One trained model. A dialog model has no split and no γ."""

    model: str
    seed: int
    split: str | None = None
    gamma: float | None = None

    @property
    def task(self) -> str:
        return "vqa" if self.split else "dialog"

    @property
    def name(self) -> str:
        variant = self.model if self.gamma is None else f"{self.model}-{self.gamma}"
        return "/".join(filter(None, (self.split, variant, f"seed{self.seed}")))

    @property
    def arguments(self) -> str:
        flags = {"gamma": self.gamma, "split": self.split, "seed": self.seed}
        return self.model + "".join(f" --{k} {v}" for k, v in flags.items() if v is not None)

    @property
    def model_folder(self) -> Path:
        return MODELS / self.task / self.name

    @property
    def score_folder(self) -> Path:
        return SCORES / self.task / self.name


@dataclass(frozen=True)
class Job:
    stage: str  # names its module in `stages`, and its entry in CODE
    command: str  # what follows `vda`
    folder: Path  # which it fills
    params: tuple[str, ...] = ()  # the keys of params.yaml that it reads
    needs: tuple[Path, ...] = ()  # it depends on every job at or under these folders
    raw: tuple[str, ...] | None = None  # what it reads under data.root
    exports: tuple[Path, ...] = ()  # its outputs outside `folder`
    run: Run | None = None


class Plan:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.jobs = [*self._data_jobs(), *self._model_jobs(), *self._report_jobs()]  # in order
        self._at = {job.folder: job for job in self.jobs}

    def job(self, folder: Path | str) -> Job:
        folder = Path(folder)
        if folder in self._at:
            return self._at[folder]
        files = self.settings.data.files
        if folder.name in ("table1", "tsne") and not files.train_questions:
            raise InputError(f"{folder.name} needs VQA questions, and data.files names none.")
        if folder.name in ("table2", "table3") and not files.train_dialogs:
            raise InputError(f"{folder.name} needs dialogs, and data.files names none.")
        raise InputError(f"params.yaml plans no job for {folder}. Add it under sweep or stages.")

    def within(self, *folders: Path) -> list[Job]:
        return [job for job in self.jobs if any(map(job.folder.is_relative_to, folders))]

    def upstream(self, job: Job) -> list[Job]:
        return self.within(*job.needs, *([] if job.raw is None else [SCENES]))

    def runs(self, task: str) -> list[Run]:
        return [job.run for job in self.within(MODELS / task) if job.run]

    def pretraining(self, run: Run) -> Run | None:
        """The VQA model that a dialog model starts from."""
        if run.task != "dialog" or run.model not in self.settings.sweep.transferred:
            return None
        split, variant = self.settings.transfer.checkpoint.split("/")
        model, gamma = self.settings.sweep.vqa_variants[variant]
        return Run(model, run.seed, split, gamma)

    def _data_jobs(self) -> Iterator[Job]:
        stages, data = self.settings.stages, self.settings.data
        if stages.generate:
            yield Job("generate", "generate", SCENES, ("scenes",))
        yield Job("index", "index", PICTURES, ("data.images",), raw=tuple(data.images))
        params = ("data.files", "text")
        yield Job("tokenize", "tokenize", CORPUS, params, (PICTURES,), tuple(data.files.paths))
        for split in stages.splits:
            yield Job("split", f"split {split}", SPLITS / split, ("split",), (CORPUS,))
        if stages.noise:
            yield Job("noise", "noise", NOISE, ("noise",), (CORPUS,))
        for name in stages.detector:
            params = ("detector", "runtime")
            yield Job(
                "detector", "detector", DETECTORS / name, params, raw=("annotations", "images")
            )
        for shard in stages.shards:
            folder, needs = REGIONS / str(shard), (PICTURES, DETECTORS)
            yield Job(
                "extract",
                f"extract {shard}",
                folder,
                ("regions", "stages.shards", "runtime"),
                needs,
            )

    def _model_jobs(self) -> Iterator[Job]:
        sweep, splits = self.settings.sweep, self.settings.stages.splits
        for split, (model, gamma), seed in product(
            splits, sweep.vqa_variants.values(), sweep.seeds
        ):
            run = Run(model, seed, split, gamma)
            yield from _train_and_evaluate(run, "pretrain", SPLITS / split, SPLITS / split)
        for model, seed in product(sweep.dialog_models, sweep.seeds):
            run = Run(model, seed)
            start = self.pretraining(run)
            yield from _train_and_evaluate(
                run, "transfer", start.model_folder if start else None, NOISE
            )

    def _report_jobs(self) -> Iterator[Job]:
        stages = self.settings.stages
        vqa = ("data.name", "stages.splits", "sweep.seeds", "sweep.gammas", "sweep.vqa_models")
        dialog = ("data.name", "sweep.seeds", "sweep.from_scratch", "sweep.transferred")
        for stage, names, params, task, export in (
            ("table", stages.vqa_tables, vqa, "vqa", "reports/{}.csv"),
            ("table", stages.dialog_tables, dialog, "dialog", "reports/{}.csv"),
            ("figure", stages.figures, vqa, "vqa", "reports/figures/{}.png"),
        ):
            for name in names:
                exports = (Path(export.format(name)),)
                yield Job(
                    stage,
                    f"report {name}",
                    REPORTS / name,
                    params,
                    (SCORES / task,),
                    exports=exports,
                )


def _train_and_evaluate(run: Run, stage: str, start: Path | None, test: Path) -> Iterator[Job]:
    """Besides the corpus and the regions, training needs `start` and evaluation needs `test`."""
    yield Job(
        stage,
        f"{stage} {run.arguments}",
        run.model_folder,
        params=("model", stage, "runtime"),
        needs=(CORPUS, REGIONS, *([start] if start else [])),
        run=run,
    )
    yield Job(
        f"evaluate_{run.task}",
        f"evaluate {run.task} {run.arguments}",
        run.score_folder,
        params=("runtime",),
        needs=(CORPUS, REGIONS, test, run.model_folder),
        run=run,
    )
