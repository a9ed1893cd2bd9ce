"""The findings as the page gives them: in sentences, and as one plot."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import pandas as pd

from vda.evaluation.claims import CLAIMS
from vda.evaluation.deciding import SMALLER

MEANINGS = {  # of each finding, in the order in which the page tells them
    "supported": "the effect is above 0, after Holm's correction for six tests",
    "contradicted": "the effect is below 0, after Holm's correction for six tests",
    "no gain": "none is seen, and the interval excludes one of a size that matters",
    "no power": "even a change that is known to work shows too little here",
    "undecided": "the evidence does not suffice",
}
ZERO, MARGIN = 35, 3  # in percent of the plot's width


def sentences(claims: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Each finding that occurs, and the rest of its sentence."""
    for finding, meaning in MEANINGS.items():
        found = claims[claims["finding"] == finding]
        if named := [_named(row) for row in found.to_dict("records")]:
            yield finding, f"since {meaning}: {'; '.join(named)}."


def _named(row: Mapping[Hashable, Any]) -> str:
    name = f"({row['claim']}) {row['statement']}"
    if row["finding"] == "no gain":
        return f"{name} (at most {max(0, row['high']):.2f})"
    if SMALLER in str(row["note"]) and row["finding"] == "supported":
        return f"{name}, though by less than claimed"
    return name


def limit_of(is_scenes: bool, is_blind: bool) -> str:
    subject = "on this data and at these sizes"
    if is_scenes or is_blind:
        subject = "on generated scenes" if is_scenes else "without images"
    return f"A finding {subject} does not settle a claim on the paper's full benchmarks."


def plotted(claims: pd.DataFrame, comparisons: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Each claim's row, with the plot position (`place`) of its numbers.

    All rows share the position of 0, and each has its own scale.
    """
    for row in claims[claims["finding"] != "not run"].to_dict("records"):
        known = {str(name): value for name, value in row.items() if pd.notna(value)}
        names = "effect", "low", "high", "claimed", "control", "control_low", "control_high"
        numbers = {name: known[name] for name in names if name in known}
        room = (((100 - ZERO if v > 0 else ZERO) - MARGIN) / abs(v) for v in numbers.values() if v)
        scale = min(room, default=0)
        places = {name: f"{ZERO + scale * value:.1f}%" for name, value in numbers.items()}
        others = comparisons[comparisons["claim"] == known["claim"]].to_dict("records")
        yield known | {
            "place": places | {"zero": f"{ZERO}%"},
            "change": next((o["comparison"] for o in others if o["role"] == "control"), ""),
            "beside": [other for other in others if other["role"] == "beside"],
            "task": CLAIMS[known["claim"]].task,
        }
