"""Warnings about table rows whose scores look meaningful but are not."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from vda.models.names import BLIND, RULES
from vda.reports.tables import variant_of

ONE_ANSWER = 90  # percent of the questions
PICTURE_WORTH = 1  # points that a model must lose with another image


class Headline(NamedTuple):
    """A table's main score, and the columns that test it."""

    score: str
    shuffled: str
    commonest: str
    lead: str  # over the blind model
    place: str


HEADLINES = {
    "table1": [
        Headline(
            f"{s}_overall", f"{s}_shuffled_regions", f"{s}_commonest_answer", f"{s}_lead", place
        )
        for s, place in (("v2", "Table 1, ordinary split"), ("cp", "Table 1, changing priors"))
    ],
    "table2": [
        Headline("mrr", "mrr_shuffled_regions", "commonest_answer", "mrr_lead", "Table 2, MRR")
    ],
    "table3": [
        Headline("mrr", "mrr_shuffled_regions", "commonest_answer", "mrr_lead", "Table 3, MRR")
    ],
}


def has_cp(table: pd.DataFrame) -> bool:
    return "cp_overall" in table and table["cp_overall"].notna().any()


def floor_of(table: pd.DataFrame, column: str) -> float:
    """The best score of a rule that needs no model; NaN where there is none."""
    return table.loc[table["model"].isin(RULES), column].max()


def sanity_warnings(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """A sentence for each table and kind of warning, which names the models."""
    return [warning for name, table in tables.items() for warning in _about(name, table)]


def _about(name: str, table: pd.DataFrame) -> Iterator[str]:
    for headline in HEADLINES.get(name, []):
        columns = [headline.score, headline.shuffled, headline.commonest]
        columns += [headline.lead + end for end in ("", "_low", "_high")]
        models = table[~table["model"].isin([*RULES, *BLIND.values()])]
        score, shuffled, commonest, _, low, _ = (
            models.reindex(columns=columns)[c] for c in columns
        )
        baseline = floor_of(table, headline.score)
        blind = score.notna() & shuffled.isna() & (headline.shuffled in table)
        for warned, verdict, figures in (
            (
                score <= baseline,
                f"Not above {baseline:.2f}, the score of a rule that needs no model",
                "{0:.2f}",
            ),
            (commonest >= ONE_ANSWER, "Gives nearly one answer to everything", "{2:.0f}% the same"),
            (
                low <= 0,
                "Not shown to gain from the image, since it does not lead the blind model beyond "
                "the noise",
                "{3:+.2f}, from {4:+.2f} to {5:+.2f}",
            ),
            (
                (score - shuffled).round(2) < PICTURE_WORTH,
                "Does not use the image",
                "{0:.2f}, and {1:.2f} with another",
            ),
            (blind, "Was given no images", "{0:.2f}"),
        ):
            named = [
                f"{variant_of(row)} ({figures.format(*row.reindex(columns))})"
                for _, row in models[warned].iterrows()
            ]
            if named:
                place = (
                    headline.place if has_cp(table) else headline.place.partition(", ordinary")[0]
                )
                yield f"{place}. {verdict}: {'; '.join(named)}."
