"""What identifies a trained model, and the folder name that encodes it."""

import json
import re
from typing import NamedTuple, Self


class ModelName(NamedTuple):
    """The parts of a name such as lf-gen, vda-dense or vlm-big-tuned."""

    design: str  # the name in the sweep: without -dense, which changes only the weights
    plain: str  # also without -gen: the name of its file, and its key in model.overrides
    is_generative: bool
    is_dense: bool
    vlm: str | None  # a pretrained model's name without its adapter, such as vlm or vlm-big
    adapter: str | None  # "tuned" or "gated"

    @classmethod
    def of(cls, name: str) -> Self:
        design = name.removesuffix("-dense")
        plain = design.removesuffix("-gen")
        found = re.fullmatch(r"(vlm(?:-[\w-]+?)??)(?:-(tuned|gated))?", plain)
        vlm, adapter = found.groups() if found else (None, None)
        return cls(design, plain, plain != design, design != name, vlm, adapter)


class Run(NamedTuple):
    """One training of one model with one seed. Only a VQA model has a split or a γ."""

    task: str  # vqa, dialog, captions or translation
    model: str
    seed: int
    split: str | None = None
    gamma: float | None = None

    @classmethod
    def at(cls, path: str) -> Self:
        """The run with this `path`, such as vqa/cp/vda-0.5/seed0."""
        task, *split, model, seed = path.split("/")
        run = cls(task, model, int(seed.removeprefix("seed")), split[0] if split else None)
        if swept := re.fullmatch(r"vda-(\d.*)", model):
            return run._replace(model="vda", gamma=json.loads(swept[1]))
        return run

    @property
    def variant(self) -> str:
        return self.model if self.gamma is None else f"{self.model}-{self.gamma}"

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.split, self.variant, f"seed{self.seed}")))

    @property
    def path(self) -> str:
        """The path of the run's folder under data/models, and under data/scores."""
        return f"{self.task}/{self.name}"

    @property
    def design(self) -> str:
        return ModelName.of(self.model).design


def seeds_of(runs: list[Run]) -> list[int]:
    return list(dict.fromkeys(run.seed for run in runs))
