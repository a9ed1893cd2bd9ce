"""The paper's claims, and the comparisons by which they are decided."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vda.metrics.clusters import silhouettes
from vda.metrics.intervals import Sample
from vda.models.names import NOISE_BASELINE, NOISE_MODEL

Examples = Mapping[str, np.ndarray]  # what one run saved about each test example
Measure = Callable[[Examples], Sample]  # higher is better; NaN leaves an example out

CHOSEN = "vda at each seed's chosen γ"
BERNOULLI = ("p_min", "p_max", "draws", "kl_weight")  # settings of Bernoulli attention only
PAPERS_COST_OF_NOISE = 65.18 - 61.31  # quoted: the MRR that soft attention loses


class Comparison(NamedTuple):
    """A comparison of one model with the claim's baseline."""

    label: str
    model: str
    measure: Measure
    of_the_baseline: Measure | None = None  # by default the same measure


class Quoted(NamedTuple):
    """The two scores that the paper reports: that of its model, and that of the baseline."""

    score: float
    against: float

    @property
    def points(self) -> float:
        return self.score - self.against

    @property
    def share(self) -> float:
        return self.points / abs(self.against)


@dataclass(frozen=True)
class Claim:
    statement: str
    main: Comparison
    against: str
    control: Comparison | None = None
    beside: tuple[Comparison, ...] = ()
    quoted: Quoted | None = None
    task: str = "dialog"
    needs_images: bool = False
    about: tuple[str, ...] = (*BERNOULLI, "reading")  # settings in which the models may differ

    def is_confounded(self, models: Mapping[str, Mapping[str, Any]]) -> bool:
        """Whether the two models differ in other settings. `models` has these by TASK/NAME."""
        names = "vda" if self.main.model == CHOSEN else self.main.model, self.against
        ours, other = (models.get(f"{self.task}/{name}", {}) for name in names)
        return any(ours.get(key) != other.get(key) for key in {*ours, *other} - {*self.about})


def accuracy(run: Examples) -> Sample:
    return Sample(100 * run["accuracy"], run["cluster"])


def balanced(run: Examples) -> Sample:
    return accuracy(run)._replace(weights=run["weight"])


def unclustered(run: Examples) -> Sample:
    values = silhouettes(run["style"], run["question_types"], run["answer_types"])
    return Sample(-values, run["question_types"])


def of_rounds(name: str, gates: str = "") -> Measure:
    """A measure per round. `gates` names an output variant, used if the model has it."""
    return lambda run: Sample(run.get(f"{name}/{gates}", run[name]), run["dialog"])


def change_under_noise(gates: str) -> Measure:
    return lambda run: of_rounds("noisy", gates)(run).minus(of_rounds("clean", gates)(run))


def context_free(run: Examples) -> Sample:
    return of_rounds("clean", "expected")(run).where(run["context_free"])


LITERAL = "Eq. 6 as the paper writes it, at γ = 0.5"
ONE_DRAW, DRAWS = "with one draw, as the paper has it", "with the mean of M draws"
TOLD = "soft attention that is told which turns to read"
CLAIMS = {
    "a": Claim(
        "R_H reduces language priors",
        Comparison("balanced accuracy", CHOSEN, balanced),
        "vda-noreg",
        Comparison("a product of experts with the question's prior", "control-prior", balanced),
        (
            Comparison("plain accuracy", CHOSEN, accuracy),
            Comparison(LITERAL, "vda-literal", balanced),
            Comparison(f"{LITERAL}, by plain accuracy", "vda-literal", accuracy),
        ),
        Quoted(48.33, 39.94),
        task="vqa",
        needs_images=True,
        about=BERNOULLI,
    ),
    "b": Claim(
        "R_H dissolves the clusters within an answer type",
        Comparison("fall in the style's silhouette", CHOSEN, unclustered),
        "vda-noreg",
        Comparison("a style code trained against question types", "control-labels", unclustered),
        (Comparison(LITERAL, "vda-literal", unclustered),),
        task="vqa",
        needs_images=True,
        about=BERNOULLI,
    ),
    "c": Claim(
        "Variational attention beats soft attention",
        Comparison("MRR with the expected gates", "vda", of_rounds("clean", "expected")),
        "vda-soft",
        beside=(
            Comparison(ONE_DRAW, "vda", of_rounds("clean", "one_draw")),
            Comparison(DRAWS, "vda", of_rounds("clean")),
            Comparison(TOLD, "control-gate", of_rounds("clean")),
        ),
        quoted=Quoted(65.74, 65.18),
    ),
    "d": Claim(
        "It loses less under noise",
        Comparison(
            "MRR spared with the expected gates", NOISE_MODEL, change_under_noise("expected")
        ),
        NOISE_BASELINE,
        beside=(
            Comparison(ONE_DRAW, NOISE_MODEL, change_under_noise("one_draw")),
            Comparison(DRAWS, NOISE_MODEL, change_under_noise("")),
        ),
        quoted=Quoted(62.82 - 65.74, -PAPERS_COST_OF_NOISE),
    ),
    "e": Claim(
        "It picks out the relevant turns",
        Comparison("share of all attention that is on a needed turn", "vda", of_rounds("overall")),
        "vda-soft",
        Comparison("a perfect gate", "vda-soft", of_rounds("perfect"), of_rounds("overall")),
        (Comparison("in the rounds that need a turn", "vda", of_rounds("where_needed")),),
    ),
    "f": Claim(
        "Pretraining helps context-free questions",
        Comparison("MRR on those", "vda", context_free),
        "vda-scratch",
        Comparison("a start from a trained dialog model", "control-start", context_free),
        needs_images=True,
        about=("transferred", "reading"),
    ),
}
