"""The paper's claims, each with a comparison and a positive control that were fixed beforehand."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vda.metrics.clusters import silhouettes
from vda.models.names import NOISE_BASELINE, NOISE_CONTROL, NOISE_MODEL

Examples = Mapping[str, np.ndarray]  # what one run saved about each test example
Values = Callable[[Examples], np.ndarray]  # higher is better; NaN leaves an example out

CHOSEN = "vda at the chosen γ"
BERNOULLI = ("p_min", "p_max", "draws", "kl_weight")  # settings that only that attention has
PAPERS_COST_OF_NOISE = 65.18 - 61.31  # quoted: the MRR that soft attention loses


class Control(NamedTuple):
    """It is compared with the same model as the claim, and by default by the same values."""

    model: str
    change: str
    values: Values | None = None


@dataclass(frozen=True)
class Claim:
    statement: str
    measure: str
    model: str
    against: str
    values: Values
    control: Control
    claimed: float | None = None  # quoted from the paper
    task: str = "dialog"
    cluster: str = "dialog"  # what correlated examples share
    about: tuple[str, ...] = (*BERNOULLI, "reading")  # in which the two may differ

    def is_confounded(self, models: Mapping[str, Mapping[str, Any]]) -> bool:
        """`models` has the settings of each, by TASK/NAME."""
        names = "vda" if self.model == CHOSEN else self.model, self.against
        ours, other = (models.get(f"{self.task}/{name}", {}) for name in names)
        return any(ours.get(key) != other.get(key) for key in {*ours, *other} - {*self.about})


TOLD = "a gate that is told which turns to read"
CLAIMS = {
    "a": Claim(
        "R_H reduces language priors",
        "CP accuracy",
        CHOSEN,
        "vda-noreg",
        lambda run: 100 * run["accuracy"],
        Control("control-prior", "a product of experts with the question's prior"),
        claimed=48.33 - 39.94,
        task="vqa",
        cluster="group",
        about=BERNOULLI,
    ),
    "b": Claim(
        "R_H dissolves the clusters within an answer type",
        "fall in the style's silhouette",
        CHOSEN,
        "vda-noreg",
        lambda run: -silhouettes(run["style"], run["question_types"], run["answer_types"]),
        Control("control-labels", "a style code that is trained against the questions' types"),
        task="vqa",
        cluster="question_types",
        about=BERNOULLI,
    ),
    "c": Claim(
        "Variational attention beats soft attention",
        "MRR",
        "vda",
        "vda-soft",
        lambda run: run["clean"],
        Control("control-gate", TOLD, lambda run: run["with_something_to_tell"]),
        claimed=65.74 - 65.18,
    ),
    "d": Claim(
        "It loses less under noise",
        "MRR spared under word noise",
        NOISE_MODEL,
        NOISE_BASELINE,
        lambda run: run["noisy"] - run["clean"],
        Control(NOISE_CONTROL, TOLD),
        claimed=PAPERS_COST_OF_NOISE - (65.74 - 62.82),
    ),
    "e": Claim(
        "It picks out the relevant turns",
        "share of the weight on the turn that is needed",
        "vda",
        "vda-soft",
        lambda run: run["share"],
        Control("control-gate", TOLD),
    ),
    "f": Claim(
        "Pretraining helps context-free questions",
        "MRR on those",
        "vda",
        "vda-scratch",
        lambda run: np.where(run["context_free"], run["clean"], np.nan),
        Control("control-start", "a start from a model that was trained on the dialogs"),
        about=("transferred", "reading"),
    ),
}
