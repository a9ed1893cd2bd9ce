"""One self-contained page of results."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import pandas as pd
from jinja2 import Environment, StrictUndefined

from vda.reports.categories import Breakdown
from vda.reports.departures import Departure
from vda.reports.display import CONTROLS, display
from vda.reports.quoted import QUOTED

FIGURES = {
    "gamma": "What the regularizer costs in domain, and what it buys on the test side.",
    "priors": "How far the answers to one kind of question differ between training and test.",
    "answers": "Questions on which the regularizer changes the answer.",
    "tsne": "The style vector of each question, for each setting of the regularizer.",
    "attention": "Which earlier turns each round reads. A softmax must give round 1 its caption.",
    "noise": "How the ranking suffers as more of the history is corrupted.",
    "regions": "Where the model looks in each round.",
    "captions": "Where the captioner looks.",
    "translation": "Where the translator looks.",
}


def render(
    *,
    data: str,
    note: str,
    tables: Mapping[str, pd.DataFrame],
    doubts: Sequence[str],
    claims: pd.DataFrame | None,
    figures: Mapping[str, Path],
    facts: Mapping[str, str],
    params: str,
    departures: Sequence[Departure] = (),
    breakdowns: Sequence[Breakdown] = (),
    is_own: bool = False,
) -> str:
    """All of the text is escaped. The paper's figures say nothing of a user's own data."""
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        files("vda.reports").joinpath("page.html").read_text("utf-8")
    )
    return template.render(
        data=data,
        note=note,
        tables=[display(name, table, with_controls=True) for name, table in tables.items()],
        controls=CONTROLS,
        doubts=doubts,
        quoted=[display(name, QUOTED[name]) for name in tables if name in QUOTED and not is_own],
        has_floor=any(name in QUOTED for name in tables),
        breakdowns=breakdowns,
        has_pretrained=any("yes" in {*t.get("pretrained", ())} for t in tables.values()),
        claims=[] if claims is None else claims.astype(object).fillna("").to_dict("records"),
        figures=[
            (text, b64encode(figures[name].read_bytes()).decode())
            for name, text in FIGURES.items()
            if name in figures
        ],
        departures=() if is_own else departures,
        facts=facts,
        params=params,
    )
