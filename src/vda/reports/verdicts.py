"""The first sentences of the page: which model is best, and whether that is more than noise."""

from collections.abc import Mapping
from typing import Any

from vda.reports.display import with_interval

SUBJECTS = {
    ("table1", "v2_overall"): ("accuracy", "questions"),
    ("table1", "cp_balanced"): ("balanced accuracy under changing priors", "questions"),
    ("table2", "mrr"): ("mean reciprocal rank (MRR)", "dialog rounds"),
    ("table2", "written"): ("the score of written answers", "dialog rounds"),
}
ROLES = {"next": "the next model", "baseline": "the strongest baseline without images"}


def verdict(table: str, standing: Mapping[str, Any]) -> tuple[str, list[tuple[str, str]]]:
    """A sentence on the best model, and then each lead with what it shows."""
    subject, unit = SUBJECTS[table, standing["column"]]
    score, leads = with_interval(*standing["score"]), []
    size = f"{standing['count']:,} {unit}"
    for one in standing["leads"]:
        lead, low, high = one["lead"]
        said = f"It leads {ROLES[one['role']]}, {one['model']}, by {with_interval(lead, low, high)}"
        if lead < 0:
            said = f"It trails {ROLES[one['role']]}, {one['model']}, by "
            said += with_interval(-lead, -high, -low)
        leads.append((said, "within the noise" if one["within_noise"] else "more than noise"))
    return f"By {subject}, the best model is {standing['model']}: {score} on {size}.", leads
