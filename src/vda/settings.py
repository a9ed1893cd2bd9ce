"""params.yaml, validated once. A key that may be left out then stands for null."""

import re
from difflib import get_close_matches
from functools import reduce
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from vda.ablations import ABLATIONS
from vda.errors import InputError
from vda.formats.layout import Layout
from vda.formats.records import read_text

PARAMS = Path("params.yaml")
MAX_BYTES = 100_000
T = TypeVar("T")


def _distinct(values: list[T]) -> list[T]:
    if len(set(values)) < len(values):
        raise ValueError("an entry occurs twice. Remove one")
    return values


def _under_the_root(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError(f"{path} is not under the root. Give its path from data.root")
    return path


Entries = Annotated[list[T], AfterValidator(_distinct)]
Count = Annotated[int, Field(ge=1)]
Index = Annotated[int, Field(ge=0, lt=2**32)]
Share = Annotated[float, Field(ge=0, le=1)]
ProperShare = Annotated[float, Field(gt=0, lt=1)]
Weight = Annotated[float, Field(ge=0)]
Rate = Annotated[float, Field(gt=0)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]  # it reaches paths and commands


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Data(Section):
    model_config = ConfigDict(strict=False)  # so that a mapping can become a Layout

    name: str = Field(pattern=r"^\w[\w .+-]*$")  # never a spreadsheet formula
    root: str
    images: Entries[str]
    files: Layout

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if lacking := self.files.lacking():
            raise ValueError(f"files.{lacking[0]} is null, but another file needs it. Name it")
        for path in self.files.paths + self.images:
            _under_the_root(path)
        return self


class Unlabelled(Section):
    questions: Annotated[str, AfterValidator(_under_the_root)] | None
    dialogs: Annotated[str, AfterValidator(_under_the_root)] | None
    images: Entries[Annotated[str, AfterValidator(_under_the_root)]]

    def file(self, task: str) -> str | None:
        return self.questions if task == "vqa" else self.dialogs


class Sweep(Section):
    seeds: Entries[Index] = Field(min_length=1)
    gammas: Entries[Annotated[float | int, Field(ge=0)]]  # 1 stays "1" in paths, as DVC has it
    vqa_models: Entries[Name]
    from_scratch: Entries[Name]
    transferred: Entries[Name]
    dense: Entries[Name]
    writers: Entries[Name]

    @property
    def vqa_variants(self) -> dict[str, tuple[str, float | None]]:
        """The model and the γ behind each name, such as "updn" or "vda-0.5"."""
        plain: dict[str, tuple[str, float | None]] = {m: (m, None) for m in self.vqa_models}
        return plain | {f"vda-{gamma}": ("vda", gamma) for gamma in self.gammas}

    @property
    def dialog_models(self) -> list[str]:
        return self.from_scratch + self.transferred


class Stages(Section):
    generate: Entries[Literal["scenes"]]
    detector: Entries[Literal["scenes"]]
    shards: Entries[Index]
    splits: Entries[Literal["v2", "cp"]]
    noise: Entries[Literal["words", "turns"]]
    vqa_tables: Entries[Literal["table1"]]
    dialog_tables: Entries[Literal["table2", "table3"]]
    vqa_figures: Entries[Literal["tsne", "gamma", "answers", "priors"]]
    dialog_figures: Entries[Literal["attention", "regions", "noise"]]
    claims: Entries[Literal["claims"]]
    pages: Entries[Literal["index"]]
    writing: Entries[Literal["captions", "translation"]]
    tests: Entries[Literal["vqa", "dialog"]]
    submissions: Entries[str]


class Runtime(Section):
    device: Literal["auto", "cpu", "cuda"]
    threads: Count
    precision: Literal["auto", "float32", "bfloat16"]

    @property
    def machine(self) -> dict[str, Any]:
        """The arguments of `prepare`."""
        return {"device": self.device, "threads": self.threads}


class Resume(Section):
    seconds: Weight


class Request(Section):
    memory_gb: Count
    minutes: Count


class Cluster(Section):
    gpus: bool
    networks: Request
    others: Request


class Scenes(Section):
    seed: Index
    train_images: Count
    val_images: Count
    questions_per_image: Count


class Detector(Section):
    seed: Index
    steps: int = Field(ge=10)


class Regions(Section):
    extractor: Literal["torchvision", "detr", "detectron2", "imported", "none"]
    weights: str
    config: str
    python: str
    stores: Entries[Name]
    short_side: int = Field(ge=32)
    threshold: Share
    least: Count
    most: int = Field(ge=1, le=1000)


class Text(Section):
    seed: Index
    min_word_count: Count
    max_tokens: int = Field(ge=1, le=1000)


class Split(Section):
    seed: Index
    crossover: float = Field(ge=0, le=0.5)
    held_out: ProperShare
    shifted: float = Field(ge=0, le=0.5)
    min_answer_count: Count


class Noise(Section):
    seed: Index
    max_rounds: Count
    max_words: Count
    amounts: Entries[Count]


class Sizes(Section):
    embedding: Count
    width: Count
    layers: Count
    dropout: float = Field(ge=0, lt=1)


class Model(Sizes):
    keep_regions: Count
    club_weight: Weight
    text_encoder: str | None
    fine_tune: bool
    fine_tune_rate: Rate
    overrides: dict[Name, dict[str, Any]]


class Training(Section):
    epochs: Count
    patience: Count | None = None
    min_steps: Count | None = None
    max_steps: Count | None
    batch_size: Count
    learning_rate: Rate
    processes: Count


class Pretrain(Training):
    beta: Weight
    beta_ramp: Share
    by_picture: bool


class Transfer(Training):
    checkpoint: str = Field(alias="from")
    held_out: ProperShare
    negatives: Count | None
    beta: Weight
    p_min: Share
    p_max: Share
    draws: Count
    kl_weight: Weight | None


class Pairs(Section):
    vocabulary: Count
    max_tokens: int = Field(ge=1, le=1000)
    held_out: ProperShare


class Writing(Training, Sizes):
    pass


class Decoding(Section):
    beam: Count
    length_penalty: Weight


class Settings(Section):
    version: Literal[1]
    data: Data
    unlabelled: Unlabelled
    sweep: Sweep
    stages: Stages
    runtime: Runtime
    resume: Resume
    cluster: Cluster
    scenes: Scenes
    detector: Detector
    regions: Regions
    text: Text
    split: Split
    noise: Noise
    model: Model
    pretrain: Pretrain
    transfer: Transfer
    dense: Training
    pairs: Pairs
    writing: Writing
    decoding: Decoding

    def offered_to(self, model: str, task: str) -> dict[str, Any]:
        """The values for a VQA or a dialog model, of which its constructor takes those it names."""
        training = self.pretrain if task == "vqa" else self.transfer
        name, overrides = model.removesuffix("-gen"), self.model.overrides
        own = overrides.get("vda", {}) | ABLATIONS[name] if name in ABLATIONS else {}
        own |= overrides.get(name, {})
        return self.model.model_dump(exclude={"overrides"}) | training.model_dump() | own

    def lookup(self, key: str) -> Any:
        """The plain value at a dotted key, as params.yaml spells it."""
        return reduce(dict.__getitem__, key.split("."), self.model_dump(by_alias=True))


def writer_design(name: str, task: str) -> dict[str, Any]:
    """What a name in sweep.writers stands for; empty if `task` has no such writer."""
    sources = "" if task == "captions" else "embeddings|conv"
    if name == "no-attention":
        return {"source": "reversed" if sources else "regions", "attention": "none", "late": True}
    if not (match := re.fullmatch(rf"(?:({sources})-)?(dot|additive|hard)(-late)?", name)):
        return {}
    source = match[1] or ("birnn" if sources else "regions")
    return {"source": source, "attention": match[2], "late": bool(match[3])}


def load_settings(path: Path = PARAMS) -> Settings:
    if not path.exists():
        raise InputError(f"{path} is missing. Go to a project's root, or make one with `vda init`.")
    text = read_text(path, limit=MAX_BYTES)
    try:
        settings = Settings.model_validate(YAML(typ="safe", pure=True).load(text))  # 1.2, as in DVC
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{line}: not valid YAML ({problem}). Mend it there.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. `vda init` writes a sound one.") from None
    except ValidationError as error:
        raise InputError(_explain(path, text, error)) from None
    except ValueError as error:
        raise InputError(f"{path}: a value reads as a date ({error}). Put it in quotes.") from None
    if conflicts := _conflicts(settings):
        raise InputError(*(f"{path}: {conflict}." for conflict in conflicts))
    return settings


def _explain(path: Path, text: str, error: ValidationError) -> str:
    """A misspelt key is also a missing one, so unknown keys come first."""
    errors = error.errors()
    unknown = [e for e in errors if e["type"] in ("extra_forbidden", "unexpected_keyword_argument")]
    first = (unknown or errors)[0]
    node, keys, line = YAML().load(text), [], ""
    for key in first["loc"]:
        if not isinstance(node, dict):
            break
        keys.append(str(key))
        if key in node:
            line = f", line {node.lc.key(key)[0] + 1}"  # type: ignore[attr-defined]
        node = node.get(key)
    name = ".".join(keys) or "the file"
    if unknown:
        absent = [
            str(e["loc"][-1])
            for e in errors
            if e["type"] == "missing" and e["loc"][:-1] == first["loc"][:-1]
        ]
        close = get_close_matches(keys[-1].lower(), absent, n=1, cutoff=0.4)
        cure = f'Did you mean "{close[0]}"?' if close else "Remove it, or correct its spelling."
        return f"{path}{line}: {name} is not a setting. {cure}"
    if first["type"] == "missing":
        return f"{path}{line}: {name} is missing. Add it; `vda init` writes every setting."
    if first["type"] == "value_error":
        return f"{path}{line}: in {name}, {first['ctx']['error']}."
    if first["type"] in ("model_type", "dataclass_type"):
        return f"{path}{line}: {name} holds no settings. `vda init` writes them all."
    return f"{path}{line}: {name} is {first['input']!r}. {first['msg']}."


def _conflicts(settings: Settings) -> list[str]:
    """Settings that are each valid, and make no pipeline together."""
    data, sweep, stages, regions = settings.data, settings.sweep, settings.stages, settings.regions
    checkpoints = [f"{split}/{name}" for split in stages.splits for name in sweep.vqa_variants]
    sees = regions.extractor != "none"
    torchvision = regions.extractor == "torchvision"
    checks = {
        "the scenes are generated, but data.root is not data/scenes. Set stages.generate to []": (
            stages.generate and data.root != "data/scenes"
        ),
        "the extractor needs data.images and stages.shards. Fill them, or set it to none": (
            sees and regions.extractor != "imported" and not (data.images and stages.shards)
        ),
        "regions.stores is empty. List stores that `vda import-features` has made": (
            regions.extractor == "imported" and not regions.stores
        ),
        "regions.stores would not be read. Set regions.extractor to imported, or empty it": (
            regions.extractor != "imported" and regions.stores
        ),
        "torchvision's regions.weights are scenes or coco. Choose one": (
            torchvision and regions.weights not in ("scenes", "coco")
        ),
        "regions.weights is scenes, but nothing trains them. Set stages.detector to [scenes]": (
            torchvision and regions.weights == "scenes" and not stages.detector
        ),
        "regions.least is above regions.most. Lower it": regions.least > regions.most,
        "transfer.p_min is not below transfer.p_max. Lower it": (
            settings.transfer.p_min >= settings.transfer.p_max
        ),
        "data.files names no questions. Set stages.splits to []": (
            stages.splits and not data.files.train_questions
        ),
        "data.files names no dialogs. Empty stages.noise and the sweep's dialog models": (
            (stages.noise or sweep.dialog_models) and not data.files.train_dialogs
        ),
        "dialog models are also scored under noise. Set stages.noise to [words, turns]": (
            sweep.dialog_models and len(stages.noise) < 2
        ),
        "sweep.vqa_models lists vda, whose runs come from sweep.gammas. Remove it": (
            "vda" in sweep.vqa_models
        ),
        "sweep.transferred lists vda-scratch. Move it to sweep.from_scratch": (
            "vda-scratch" in sweep.transferred
        ),
        "a dialog model is called prior, as the tables' floor is. Rename its file": (
            "prior" in sweep.dialog_models
        ),
        "a model is in both sweep.from_scratch and sweep.transferred. Keep it in one": (
            set(sweep.from_scratch) & set(sweep.transferred)
        ),
        f"transfer.from is {settings.transfer.checkpoint}, which the sweep does not train. Choose "
        f"from [{', '.join(checkpoints)}], or add it to the sweep": (
            sweep.transferred and settings.transfer.checkpoint not in checkpoints
        ),
        "no VQA model is trained. Set stages.vqa_tables to []": stages.vqa_tables
        and not checkpoints,
        "no VQA model with a style vector is trained. Set stages.vqa_figures to []": (
            stages.vqa_figures and not any("/vda" in name for name in checkpoints)
        ),
        "no dialog model is trained. Set stages.dialog_tables and stages.dialog_figures to []": (
            (stages.dialog_tables or stages.dialog_figures) and not sweep.dialog_models
        ),
        "no VQA or dialog model is trained. Set stages.claims to []": (
            stages.claims and not (checkpoints or sweep.dialog_models)
        ),
        "the page would have no table. Set stages.pages to []": (
            stages.pages and not (stages.vqa_tables or stages.dialog_tables or stages.writing)
        ),
        "a model's name ends in -dense, or is vda- and a number. Those are for sweep.dense and "
        "sweep.gammas to make": any(
            re.fullmatch(r".*-dense|vda-\d.*", name)
            for name in sweep.vqa_models + sweep.dialog_models
        ),
        "sweep.dense lists a model that is not trained, or is generative. Choose from the sweep's "
        "other dialog models": any(
            name not in sweep.dialog_models or name.endswith("-gen") for name in sweep.dense
        ),
        "sweep.dense needs the relevance of training rounds. Name data.files.train_relevance": (
            sweep.dense and not data.files.train_relevance
        ),
        "captions need regions, and dialogs or both caption files. Remove it from stages.writing": (
            "captions" in stages.writing and not (sees and data.files.has_captions)
        ),
        "translation needs parallel text. Name data.files.train_source and the others": (
            "translation" in stages.writing and not data.files.train_source
        ),
        "model.overrides changes an embedding, which the word vectors fix. Remove it": (
            data.files.word_vectors
            and any("embedding" in o for o in settings.model.overrides.values())
        ),
        "stages.writing has no model to train. Add one to sweep.writers": (
            stages.writing and not sweep.writers
        ),
    }
    for task, name in product(stages.writing, sweep.writers):
        sources = "" if task == "captions" else "[embeddings-|conv-]"
        cure = f"Choose no-attention, or {sources}dot|additive|hard[-late]"
        checks[f"sweep.writers lists {name!r}, which {task} lacks. {cure}"] = not writer_design(
            name, task
        )
    checks |= _submission_conflicts(settings, checkpoints)
    return [conflict for conflict, holds in checks.items() if holds]


def _submission_conflicts(settings: Settings, checkpoints: list[str]) -> dict[str, Any]:
    sweep, stages, checks = settings.sweep, settings.stages, dict[str, Any]()
    trained = [f"vqa/{name}" for name in checkpoints]
    trained += [f"dialog/{m}" for m in sweep.dialog_models + [f"{m}-dense" for m in sweep.dense]]
    for name in stages.submissions:
        folders = [f"{model}/seed{seed}" for model in trained for seed in sweep.seeds]
        task, example = name.partition("/")[0], "".join(folders[-1:])
        cure = f"Name a folder under data/models, such as {example}"
        checks[f"stages.submissions lists {name!r}, which is not trained. {cure}"] = (
            name not in folders
        )
        checks[f"a submission needs its test split. Add {task} to stages.tests"] = (
            task not in stages.tests
        )
    for task in stages.tests:
        key = "questions" if task == "vqa" else "dialogs"
        checks[
            f"stages.tests lists {task}. Name its file in unlabelled.{key}"
        ] = not settings.unlabelled.file(task)
        checks["the test split needs its pictures. Name their folders in unlabelled.images"] = (
            settings.regions.extractor not in ("none", "imported")
            and not settings.unlabelled.images
        )
    return checks
