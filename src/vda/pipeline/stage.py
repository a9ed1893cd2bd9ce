"""A stage, and a job, which is a stage for one entry of each list that it runs over."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vda.pipeline.folders import RECIPES
from vda.runs import Run

PLACEHOLDER = re.compile(r"\{([\w.]+)\}")
Derived = Callable[[Any, "Job"], Any]  # from the plan and the job


@dataclass(frozen=True, eq=False)
class Stage:
    """One step of the pipeline.

    In its strings, {name} is the job's entry of a list in `over`, and {a.b} is a setting. The
    function `run` in vda/stages/MODULE.py gets its arguments by name from the entries, `inputs`,
    `settings` and `runner.offered`.
    """

    name: str  # the name of its Snakemake rule and its DVC stage
    command: str  # what follows `vda`, before the arguments
    folder: str  # the folder that a job fills
    arguments: str = ""
    module: str = ""  # by default the stage's name
    over: Mapping[str, str] = field(default_factory=dict)  # lists in params.yaml
    inputs: Mapping[str, Path | str] = field(default_factory=dict)  # it waits for all jobs in them
    settings: Mapping[str, str | Derived] = field(default_factory=dict)  # keys, or functions
    raw: tuple[str, ...] | Derived = ()  # the files that it reads under data.root
    files: Derived | None = None  # other files from outside the pipeline
    weights: Derived | None = None  # the files of pretrained weights; None if they are unavailable
    code: Derived | None = None  # modules that it finds by name, and does not import
    exports: tuple[str, ...] = ()  # its outputs outside `folder`
    run: str = ""  # the model that it trains or runs, by its path under data/models
    trains: str = ""  # the section of params.yaml with its schedule
    tracked: bool = False  # whether it brings MLflow up to date with the runs that it reads
    priority: int = 0

    @property
    def runs_a_network(self) -> bool:
        return "runtime" in self.settings

    @property
    def reads_users_files(self) -> bool:
        """Whether it runs the data readers.

        A network that gets its data from other jobs does not.
        """
        return bool(self.raw) or not self.runs_a_network

    @property
    def line(self) -> str:
        return f"{self.command} {self.arguments}".strip()

    @property
    def recipe(self) -> str:
        return f"{RECIPES}/{self.folder.removeprefix('data/')}.json"

    @property
    def log(self) -> str:
        varying = re.search(r"[^/]*\{.*", self.folder)
        words = [*self.command.split(), varying[0] if varying else self.arguments]
        return f"logs/{'/'.join(filter(None, words))}.log"


@dataclass(frozen=True)
class Job:
    folder: Path
    stage: Stage = field(compare=False)
    entries: Mapping[str, Any] = field(compare=False)
    command: str = field(compare=False)
    inputs: Mapping[str, Path] = field(compare=False)
    exports: tuple[Path, ...] = field(compare=False)
    recipe_file: Path = field(compare=False)
    run: Run | None = field(compare=False)
