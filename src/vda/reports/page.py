"""One self-contained page of results."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from vda.reports.categories import Breakdown
from vda.reports.departures import Departure
from vda.reports.display import CHECKS, Display, displays
from vda.reports.drawing import is_empty
from vda.reports.findings import plotted, sentences
from vda.reports.model_names import About
from vda.reports.quoted import QUOTED
from vda.reports.templates import render_template
from vda.scoring.rules import explained

FIGURES = {
    "regularizer": "What the paper's regularizer changes as its weight γ grows.",
    "gates": "How many earlier turns the gates keep, and whether they are the right ones.",
    "gamma": "Accuracy on the validation set and on the test set, as γ grows.",
    "priors": "The answers to each type of question, in the training set and in the test set.",
    "answers": "Questions on which the regularizer changes the answer.",
    "tsne": "A t-SNE map of each question's style vector, for each model that has one.",
    "attention": "The earlier turns that each round of a dialog attends to.",
    "noise": "How the ranking suffers as more of the history is corrupted.",
    "regions": "The image regions that the model attends to in each round.",
    "captions": "The image regions that the captioner attends to.",
    "translation": "The source words that the translator attends to.",
}


def render(
    *,
    data: str,
    note: str,
    tables: Mapping[str, pd.DataFrame],
    warnings: Sequence[str],
    claims: pd.DataFrame | None,
    figures: Mapping[str, Path],
    facts: Mapping[str, str],
    params: str,
    departures: Sequence[Departure] = (),
    comparisons: pd.DataFrame | None = None,
    breakdowns: Sequence[Breakdown] = (),
    is_own: bool = False,
    further_tables: Sequence[Display] = (),
    run: str = "",
    limit: str = "",
    links: Mapping[str, str] | None = None,
    verdicts: Sequence[tuple[str, list[tuple[str, str]]]] = (),
    models: Mapping[str, About] | None = None,
) -> str:
    """The page, with all text escaped. The paper's numbers are left out for a user's own data.

    `run` says what was run, and `limit` what its findings cannot settle. `links` and
    `models` are by TASK/VARIANT.
    """
    return render_template(
        "page.html",
        data=data,
        note=note,
        tables=[
            *(shown for named in tables.items() for shown in displays(*named, with_checks=True)),
            *further_tables,
        ],
        verdicts=verdicts,
        models=models or {},
        run=run,
        limit=limit,
        links=links or {},
        controls=CHECKS,
        explained=explained,
        warnings=warnings,
        quoted=[d for n in tables if n in QUOTED and not is_own for d in displays(n, QUOTED[n])],
        has_floor=any(name in QUOTED for name in tables),
        breakdowns=breakdowns,
        has_pretrained=any("yes" in {*t.get("pretrained", ())} for t in tables.values()),
        claims=[] if claims is None or comparisons is None else [*plotted(claims, comparisons)],
        sentences=[] if claims is None else [*sentences(claims)],
        figures=[
            (text, b64encode(figures[name].read_bytes()).decode())
            for name, text in FIGURES.items()
            if name in figures and not is_empty(figures[name])
        ],
        departures=() if is_own else departures,
        facts=facts,
        params=params,
    )
