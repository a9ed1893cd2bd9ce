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
DIGESTS = SCRATCH / "weights"  # for DVC, a file for each value of Job.weights
RESUME = Path("data/resume")
SCENES = Path("data/scenes")
DETECTORS = Path("data/detectors")
PICTURES = Path("data/pictures")
REGIONS = Path("data/regions")
IMPORTED = Path("data/imported")
CORPUS = Path("data/corpus")
SPLITS = Path("data/splits")
NOISE = Path("data/noise")
MODELS = Path("data/models")
SCORES = Path("data/scores")
REPORTS = Path("data/reports")
PAGE = Path("data/page")
TESTS = Path("data/tests")
SUBMISSIONS = Path("data/submissions")
PAIRS = Path("data/pairs")
RESOLVED = Path("data/resolved")
OWN = Path("models")  # the user's

TO_RUN_A_MODEL = ("regions.extractor", "runtime")  # with "none", old shards must not be read
PAGE_FILES = ("index.html", "tables.tex", "metrics.json", "plots/gamma.csv", "plots/noise.csv")
SHOWN_ON_THE_PAGE = ("data", "sweep", "stages", "regions", "noise", "model", "pretrain", "transfer")


class Run(NamedTuple):
    """One trained model. Only a VQA model has a split or a γ."""

    task: str  # vqa, dialog, captions or translation
    model: str
    seed: int
    split: str | None = None
    gamma: float | None = None

    @property
    def before_dense(self) -> "Run":
        return self._replace(model=self.model.removesuffix("-dense"))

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
    own: tuple[Path, ...] = ()  # files of the user's, which may not exist
    weights: str = ""  # whose pretrained weights it reads: "regions", or TASK/MODEL

    @property
    def runs_a_network(self) -> bool:
        return "runtime" in self.params


class Plan:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        kinds = (
            self._data_jobs,
            self._model_jobs,
            self._writing_jobs,
            self._report_jobs,
            self._submission_jobs,
        )
        self.jobs = [job for jobs in kinds for job in jobs()]  # in order
        self._at = {job.folder: job for job in self.jobs}

    def job(self, folder: Path | str) -> Job:
        folder = Path(folder)
        if folder in self._at:
            return self._at[folder]
        files = self.settings.data.files
        if (
            folder.name in ("table1", "tsne", "gamma", "answers", "priors")
            and not files.train_questions
        ):
            raise InputError(f"{folder.name} needs VQA questions, and data.files names none.")
        if folder.name in ("table2", "table3", "attention", "noise") and not files.train_dialogs:
            raise InputError(f"{folder.name} needs dialogs, and data.files names none.")
        if folder.name == "translation" and not files.train_source:
            raise InputError("translation needs parallel text, and data.files names none.")
        if folder.name in ("captions", "translation"):
            raise InputError(f"{folder.name} is optional. Add it to stages.writing in params.yaml.")
        if folder.is_relative_to(SUBMISSIONS):
            raise InputError(
                f"Submissions are optional. In params.yaml, add {folder.relative_to(SUBMISSIONS)} "
                "to stages.submissions, and its task to stages.tests."
            )
        raise InputError(f"params.yaml plans no job for {folder}. Add it under sweep or stages.")

    def within(self, *folders: Path) -> list[Job]:
        return [job for job in self.jobs if any(map(job.folder.is_relative_to, folders))]

    def upstream(self, job: Job) -> list[Job]:
        return self.within(*job.needs, *([] if job.raw is None else [SCENES]))

    def runs(self, task: str = "") -> list[Run]:
        return [job.run for job in self.within(MODELS / task) if job.run]

    def processes(self, stage: str) -> int:
        """How many a job of this stage runs in."""
        section = {"train_writer": "writing"}.get(stage, stage)
        return getattr(getattr(self.settings, section, None), "processes", 1)

    @property
    def imported_stores(self) -> list[Path]:
        """Those that the run selects. The settings allow none beside another extractor."""
        return [IMPORTED / name / "regions.h5" for name in self.settings.regions.stores]

    def pretraining(self, run: Run) -> Run | None:
        """The VQA model that a dialog model starts from."""
        if run.task != "dialog" or run.model not in self.settings.sweep.transferred:
            return None
        split, variant = self.settings.transfer.checkpoint.split("/")
        model, gamma = self.settings.sweep.vqa_variants[variant]
        return Run("vqa", model, run.seed, split, gamma)

    def _data_jobs(self) -> Iterator[Job]:
        stages, data = self.settings.stages, self.settings.data
        if stages.generate:
            yield Job("generate", "generate", SCENES, ("scenes",))
        params: tuple[str, ...] = ("data.images", "regions.extractor", "regions.stores")
        stores = tuple(self.imported_stores)
        yield Job("index", "index", PICTURES, params, raw=tuple(data.images), own=stores)
        params = ("data.files", "text", "model.embedding")
        yield Job("tokenize", "tokenize", CORPUS, params, (PICTURES,), tuple(data.files.paths))
        for split in stages.splits:
            yield Job("split", f"split {split}", SPLITS / split, ("split",), (CORPUS,))
        for kind in stages.noise:
            yield Job("noise", f"noise {kind}", NOISE / kind, ("noise",), (CORPUS,))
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
                weights="regions",
            )

    def _model_jobs(self) -> Iterator[Job]:
        sweep, splits = self.settings.sweep, self.settings.stages.splits
        for task, names in ("vqa", sweep.vqa_models), ("dialog", sweep.dialog_models):
            for name in names:
                own = OWN / f"{name.removesuffix('-gen')}.py"
                yield Job("resolve", f"resolve {task} {name}", RESOLVED / task / name, own=(own,))
        for split, (model, gamma), seed in product(
            splits, sweep.vqa_variants.values(), sweep.seeds
        ):
            run = Run("vqa", model, seed, split, gamma)
            resolved = [RESOLVED / "vqa" / model] if gamma is None else []
            yield _training(run, "pretrain", ("model", "pretrain"), SPLITS / split, *resolved)
            yield _evaluation(run, SPLITS / split)
        for model, seed in product(sweep.dialog_models, sweep.seeds):
            run = Run("dialog", model, seed)
            start = [first.model_folder] if (first := self.pretraining(run)) else []
            yield _training(
                run, "transfer", ("model", "transfer"), RESOLVED / "dialog" / model, *start
            )
            yield _evaluation(run, NOISE)
        for model, seed in product(sweep.dense, sweep.seeds):
            run = Run("dialog", f"{model}-dense", seed)
            yield _training(
                run, "dense", ("model", "dense", "transfer.held_out"), run.before_dense.model_folder
            )
            yield _evaluation(run, NOISE)

    def _writing_jobs(self) -> Iterator[Job]:
        sweep, data = self.settings.sweep, self.settings.data
        for task in self.settings.stages.writing:
            pairs, raw = PAIRS / task, tuple(data.files.paths)
            yield Job("pair", f"pair {task}", pairs, ("data.files", "pairs"), (PICTURES,), raw)
            for model, seed in product(sweep.writers, sweep.seeds):
                run = Run(task, model, seed)
                command, needs = f"{task} {run.arguments}", (pairs, REGIONS)
                yield Job(
                    "train_writer",
                    f"train {command}",
                    run.model_folder,
                    ("writing", *TO_RUN_A_MODEL),
                    needs,
                    run=run,
                )
                yield Job(
                    "evaluate_writer",
                    f"evaluate writer {command}",
                    run.score_folder,
                    ("decoding", *TO_RUN_A_MODEL),
                    (*needs, run.model_folder),
                    run=run,
                )
            yield Job(
                "writer_report",
                f"report {task}",
                REPORTS / task,
                ("data.name", "sweep.seeds", "sweep.writers"),
                (SCORES / task,),
                raw=tuple(data.images),
                exports=(Path(f"reports/{task}.csv"), Path(f"reports/figures/{task}.png")),
            )

    def _report_jobs(self) -> Iterator[Job]:
        stages, images = self.settings.stages, tuple(self.settings.data.images)
        vqa = ("stages.splits", "sweep.gammas", "sweep.vqa_models")
        dialog = ("sweep.from_scratch", "sweep.transferred", "sweep.dense")
        vqa_needs = [SCORES / "vqa", CORPUS, SPLITS]
        table, figure = "reports/{}.csv", "reports/figures/{}.png"
        for stage, names, params, needs, export in (
            ("table", stages.vqa_tables, (*vqa, "data.files"), vqa_needs, table),
            ("table", stages.dialog_tables, dialog, [SCORES / "dialog", CORPUS], table),
            ("vqa_figure", stages.vqa_figures, vqa, vqa_needs, figure),
            ("dialog_figure", stages.dialog_figures, dialog, [SCORES / "dialog"], figure),
            ("claims", stages.claims, (*vqa, *dialog, "data.files", "model"), [SCORES], table),
        ):
            for name in names:
                yield Job(
                    stage,
                    f"report {name}",
                    REPORTS / name,
                    ("data.name", "sweep.seeds", *params),
                    tuple(needs),
                    raw=images if export == figure else None,
                    exports=(Path(export.format(name)),),
                )
        if stages.pages:
            exports = tuple(Path("reports", name) for name in PAGE_FILES)
            read = (REPORTS, CORPUS)
            yield Job("page", "report index", PAGE, SHOWN_ON_THE_PAGE, read, exports=exports)

    def _submission_jobs(self) -> Iterator[Job]:
        stages, unlabelled = self.settings.stages, self.settings.unlabelled
        for task in stages.tests:
            params, raw = ("unlabelled", "regions", "runtime"), (str(unlabelled.file(task)),)
            needs = (CORPUS, DETECTORS)
            yield Job(
                "unlabelled",
                f"unlabelled {task}",
                TESTS / task,
                params,
                needs,
                (*raw, *unlabelled.images),
                weights="regions",
            )
        trained = {job.folder: job.run for job in self._model_jobs()}
        for name in stages.submissions:
            yield Job(
                "submit",
                f"submit {name}",
                SUBMISSIONS / name,
                TO_RUN_A_MODEL,
                (CORPUS, TESTS, MODELS / name),
                exports=(Path(f"reports/submissions/{name}.json"),),
                run=trained[MODELS / name],
            )


def _training(run: Run, stage: str, params: tuple[str, ...], *needs: Path) -> Job:
    command = f"{stage} {run.before_dense.arguments}"
    params, needs = (*params, *TO_RUN_A_MODEL), (CORPUS, REGIONS, *needs)
    weights = f"{run.task}/{run.before_dense.model}"
    return Job(stage, command, run.model_folder, params, needs, run=run, weights=weights)


def _evaluation(run: Run, test: Path) -> Job:
    command, needs = (
        f"evaluate {run.task} {run.arguments}",
        (CORPUS, REGIONS, test, run.model_folder),
    )
    return Job(f"evaluate_{run.task}", command, run.score_folder, TO_RUN_A_MODEL, needs, run=run)
