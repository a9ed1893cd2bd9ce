"""One self-contained page of results."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from vda.reports.categories import Breakdown
from vda.reports.departures import Departure
from vda.reports.display import CONTROLS, Display, display
from vda.reports.findings import plotted, sentences
from vda.reports.quoted import QUOTED
from vda.reports.templates import render_template
from vda.scoring.rules import explained

FIGURES = {
    "regularizer": "What R_H changes as γ grows, from its own terms to the answers.",
    "gates": "How many entries of the history the gates keep, and whether they are the right ones.",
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
    comparisons: pd.DataFrame | None = None,
    breakdowns: Sequence[Breakdown] = (),
    is_own: bool = False,
    companions: Sequence[Display] = (),
    run: str = "",
    limit: str = "",
    links: Mapping[str, str] | None = None,
) -> str:
    """All of the text is escaped. The paper's figures say nothing of a user's own data.

    `run` says what was run, and `limit` what its findings cannot settle.
    """
    return render_template(
        "page.html",
        data=data,
        note=note,
        tables=[display(name, table, with_controls=True) for name, table in tables.items()]
        + [*companions],
        run=run,
        limit=limit,
        links=links or {},
        controls=CONTROLS,
        explained=explained,
        doubts=doubts,
        quoted=[display(name, QUOTED[name]) for name in tables if name in QUOTED and not is_own],
        has_floor=any(name in QUOTED for name in tables),
        breakdowns=breakdowns,
        has_pretrained=any("yes" in {*t.get("pretrained", ())} for t in tables.values()),
        claims=[] if claims is None or comparisons is None else [*plotted(claims, comparisons)],
        sentences=[] if claims is None else [*sentences(claims)],
        figures=[
            (text, b64encode(figures[name].read_bytes()).decode())
            for name, text in FIGURES.items()
            if name in figures
        ],
        departures=() if is_own else departures,
        facts=facts,
        params=params,
    )
