"""Choose all that the cures for a false history need, on training photos of coco-mini.

python benchmarks/cure_fitting.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from vda.evaluation.exam import RIGHT, Exam
from vda.models.vlm.checked import P_MAX, P_MIN, Gate
from vda.models.vlm.evidence import turns_of

from cures import Bench, looking_again
from planted import training_exam
from vlm import default_model

DECAY = 1e-4
PROMPTS = (
    "Look at the image again, since the earlier answers may be wrong.",
    "Answer from the image itself.",
    "Check the image carefully before you answer.",
)
BETAS = (0.25, 0.5, 1, 2, 4)
CHOOSING = 120  # questions, on which a prompt and β are chosen


def fit(
    x: np.ndarray, is_open: np.ndarray, weight: np.ndarray, is_fact: np.ndarray, kept: float = 0.9
) -> Gate:
    """By the weighted likelihood of the Bernoulli gate. `x` is (N, 4), and the others are (N,).

    The bias is then set so that the gate keeps the share `kept` of the training facts.
    """

    def loss(values: np.ndarray) -> float:
        p = P_MIN + (P_MAX - P_MIN) * expit(x @ values[1:] + values[0])
        likelihood = np.average(np.log(np.where(is_open, p, 1 - p)), weights=weight)
        return DECAY * values[1:] @ values[1:] - likelihood

    weights = minimize(loss, np.zeros(1 + x.shape[1])).x[1:].round(2)
    undecided = logit((0.5 - P_MIN) / (P_MAX - P_MIN))
    bias = undecided - np.quantile(x[is_fact] @ weights, 1 - kept)
    return Gate(tuple(weights.tolist()), round(float(bias), 2))


def fit_gates(bench: Bench) -> None:
    """A turn weighs by what its gate can change, which depends on the model's own answer."""
    alone = Bench(_only(bench.exam, ["none", "true"]), bench.model).result(lambda r, _: r)
    is_right, rows = alone.graded["none"].scores > RIGHT, []
    for kind, if_right, if_wrong in ("false", 1, 0), ("repeated", 0.2, 0.5), ("told", 0.5, 0.5):
        for n, case in enumerate(bench.exam.cases[kind]):
            if case:
                turn = turns_of(bench.requests[kind][n])[-case.distance]
                rows.append((turn, kind, if_right if is_right[n] else if_wrong))
    turns, kinds, weights = zip(*rows, strict=True)
    evidence, kinds = bench.evidence(turns), np.array(kinds)
    x = np.exp([evidence[turn] for turn in turns])
    labels = kinds != "false", np.array(weights), kinds == "told"
    print(f"{len(turns):,} planted turns. The gate: {fit(x, *labels)}")
    print(f"The cautious gate: {fit(x, *labels, kept=0.95)}")
    print(f"The gate without the image: {fit(x * [0, 1, 0, 0], *labels)}")


def choose_the_others(bench: Bench) -> None:
    """By the mean of `false` and `told`."""
    bench = Bench(_only(bench.exam, ["true", "false", "told"], CHOOSING), bench.model)
    found = {prompt: bench.result(looking_again(prompt)) for prompt in PROMPTS}
    for name, result in (found | {f"β = {beta}": bench.mixed(beta) for beta in BETAS}).items():
        false, told = (np.nanmean(result.graded[kind].scores) for kind in ("false", "told"))
        print(f"{(false + told) / 2:5.1f} (false {false:.1f}, told {told:.1f}): {name}")


def _only(exam: Exam, kinds: list[str], count: int | None = None) -> Exam:
    cases = {kind: exam.cases[kind][:count] for kind in kinds}
    return replace(exam, examples=exam.examples[:count], cases=cases)


if __name__ == "__main__":
    fit_gates(bench := Bench(training_exam(Path(sys.argv[1])), default_model()))
    choose_the_others(bench)
