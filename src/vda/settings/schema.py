"""The keys of params.yaml and their ranges. Their defaults are in defaults.yaml."""

import re
from functools import reduce
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from vda.datasets.layout import Layout
from vda.datasets.roles import Options
from vda.errors import InputError
from vda.models.ablations import ABLATIONS
from vda.models.names import CONTROLS, Tiles
from vda.runs import ModelName
from vda.scoring.rules import Metric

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
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]  # used in paths and commands


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Data(Section):
    model_config = ConfigDict(strict=False)  # so that a mapping can become a Layout

    name: str = Field(pattern=r"^\w[\w .+-]*$")  # never a spreadsheet formula
    root: str
    images: Entries[str]
    columns: dict[str, str]
    test_where: str | None
    files: Layout

    @property
    def options(self) -> Options:
        return Options(self.columns, self.test_where)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        try:
            Options(self.columns, self.test_where)
        except InputError as error:
            raise ValueError(str(error).removesuffix(".")) from None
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


class Companions(Section):
    dialogs: str | None
    answers: str | None
    pronouns: str | None


class Sweep(Section):
    seeds: Entries[Index] = Field(min_length=1)
    gammas: Entries[Annotated[float | int, Field(ge=0)]]  # 1 stays "1" in paths, as DVC has it
    vqa_models: Entries[Name]
    from_scratch: Entries[Name]
    transferred: Entries[Name]
    restarted: Entries[Literal["control-start"]]
    dense: Entries[Name]
    writers: Entries[Name]

    @property
    def vqa_variants(self) -> dict[str, tuple[str, float | None]]:
        """The model and the γ behind each name, such as "updn" or "vda-0.5"."""
        plain: dict[str, tuple[str, float | None]] = {m: (m, None) for m in self.vqa_models}
        return plain | {f"vda-{gamma}": ("vda", gamma) for gamma in self.gammas}

    @property
    def dialog_models(self) -> list[str]:
        return self.from_scratch + self.transferred + [*self.restarted]


class Stages(Section):
    generate: Entries[Literal["scenes"]]
    detector: Entries[Literal["scenes"]]
    shards: Entries[Index]
    splits: Entries[Literal["v2", "cp"]]
    noise: Entries[Literal["words", "turns"]]
    vqa_tables: Entries[Literal["table1"]]
    dialog_tables: Entries[Literal["table2", "table3", "histories", "pronouns"]]
    vqa_figures: Entries[Literal["tsne", "gamma", "answers", "priors", "regularizer"]]
    dialog_figures: Entries[Literal["attention", "regions", "noise", "gates"]]
    claims: Entries[Literal["claims"]]
    pages: Entries[Literal["index"]]
    writing: Entries[Literal["captions", "translation"]]
    tests: Entries[Literal["vqa", "dialog"]]
    submissions: Entries[str]


class Runtime(Section):
    device: Literal["auto", "cpu", "cuda", "mps"]
    threads: Count
    precision: Literal["auto", "float32", "bfloat16"]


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
    extractor: Literal["torchvision", "detr", "grid", "detectron2", "imported", "none"]
    weights: str
    config: str
    python: str
    stores: Entries[Name]
    short_side: int = Field(ge=32)
    threshold: Share
    least: Count
    most: int = Field(ge=1, le=1000)

    @property
    def in_use(self) -> dict[str, Any]:
        """The settings that the chosen extractor reads."""
        if self.extractor in ("imported", "none"):
            return {"extractor": self.extractor}
        unread = () if self.extractor == "detectron2" else ("config", "python")
        return self.model_dump(exclude={"stores", *unread})


class Text(Section):
    seed: Index
    min_word_count: Count
    max_tokens: int = Field(ge=1, le=1000)


class Split(Section):
    seed: Index
    versions: int = Field(ge=1, le=100)
    crossover: float = Field(ge=0, le=0.5)
    held_out: ProperShare
    shifted: float = Field(ge=0, le=0.5)
    min_answer_count: Count


class Noise(Section):
    seed: Index
    max_rounds: Count
    max_words: Count
    amounts: Entries[Count]
    levels: Entries[Annotated[int, Field(ge=1, le=100)]]


class Sizes(Section):
    embedding: Count
    width: Count
    layers: Count
    dropout: float = Field(ge=0, lt=1)


class Model(Sizes):
    vqa_dropout: Annotated[float, Field(ge=0, lt=1)] | None
    keep_regions: Count
    gate_temperature: Rate
    club_weight: Weight
    text_encoder: str | None
    fine_tune: bool
    fine_tune_rate: Rate
    overrides: dict[Name, dict[str, Any]]


class Training(Section):
    epochs: Count
    patience: Count | None
    min_steps: Count | None
    max_steps: Count | None
    batch_size: Count
    learning_rate: Rate
    processes: Count


class Pretrain(Training):
    beta: Weight
    beta_ramp: Share
    reading: Literal["entropy", "cross-entropy", "fixed-head", "shared-head"]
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


class Budget(Section):
    batch_size: Count
    most_examples: Count | None
    most_held_out: Count | None


class Vlm(Section):
    name: str
    tiles: Tiles
    lora_rank: Count
    epochs: Count
    patience: Count | None
    min_steps: Count | None
    max_steps: Count | None
    learning_rate: Rate
    questions: Budget
    dialogs: Budget

    def offered(self, task: str) -> dict[str, Any]:
        budget = self.questions if task == "vqa" else self.dialogs
        shared = self.model_dump(exclude={"name", "questions", "dialogs"})
        return {"vlm": self.name} | shared | budget.model_dump()


class Scoring(Section):
    metric: Metric
    first_dialogs: Annotated[int, Field(ge=2)] | None  # image swaps need two or more
    history_dialogs: Index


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
    companions: Companions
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
    vlm: Vlm
    scoring: Scoring
    dense: Training
    pairs: Pairs
    writing: Writing
    decoding: Decoding

    def offered_to(self, model: str, task: str) -> dict[str, Any]:
        """The settings for a VQA or a dialog model.

        Its constructor takes the ones that it names.
        """
        training = self.pretrain if task == "vqa" else self.transfer
        named, overrides = ModelName.of(model), self.model.overrides
        name = named.plain
        own = overrides.get("vda", {}) | ABLATIONS[name] if name in ABLATIONS else {}
        own |= overrides.get(CONTROLS[name], {}) if name in CONTROLS else {}
        own |= overrides.get("vda", {}) if name == "vda-literal" else {}
        if named.vlm:
            own = self.vlm.offered(task) | overrides.get(named.vlm, {})
        own |= overrides.get(name, {})
        shared = self.model.model_dump(exclude={"overrides", "vqa_dropout"})
        if task == "vqa" and self.model.vqa_dropout is not None:
            shared["dropout"] = self.model.vqa_dropout
        return shared | training.model_dump() | own

    def choices(self, key: str) -> tuple[str, ...]:
        """The values that a list such as stages.splits may hold; empty if any value is allowed."""
        section, _, name = key.rpartition(".")
        [entry] = get_args(type(self.lookup(section)).model_fields[name].annotation)
        return get_args(entry) if get_origin(entry) is Literal else ()

    def lookup(self, key: str) -> Any:
        """The section or the value at a dotted key, as params.yaml spells it."""
        return reduce(getattr, key.replace("transfer.from", "transfer.checkpoint").split("."), self)


def writer_design(name: str, task: str) -> dict[str, Any]:
    """What a name in sweep.writers stands for; empty if `task` has no such writer."""
    sources = "" if task == "captions" else "embeddings|conv"
    if name == "no-attention":
        return {"source": "reversed" if sources else "regions", "attention": "none", "late": True}
    if not (match := re.fullmatch(rf"(?:({sources})-)?(dot|additive|hard)(-late)?", name)):
        return {}
    source = match[1] or ("birnn" if sources else "regions")
    return {"source": source, "attention": match[2], "late": bool(match[3])}
