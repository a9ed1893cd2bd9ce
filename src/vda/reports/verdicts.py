"""The first sentences of the page: which model is best, and whether that is more than noise."""

from collections.abc import Collection, Mapping
from typing import Any

from vda.reports.display import PRETRAINED, noise_verdict, with_interval

SUBJECTS = {
    ("table1", "v2_overall"): ("accuracy", "questions"),
    ("table1", "cp_balanced"): ("balanced accuracy under changing priors", "questions"),
    ("table2", "mrr"): ("mean reciprocal rank (MRR)", "dialog rounds"),
    ("table2", "written"): ("the score of written answers", "dialog rounds"),
}
ROLES = {"next": "the next model", "baseline": "the strongest baseline without images"}


def verdict(
    table: str, standing: Mapping[str, Any], pretrained: Collection[str] = ()
) -> tuple[str, list[tuple[str, str]]]:
    """A sentence on the best model, and then each lead with what it shows."""

    def named(model: str) -> str:
        return model + PRETRAINED * (model in pretrained)

    subject, unit = SUBJECTS[table, standing["column"]]
    score, leads = with_interval(*standing["score"]), []
    for one in standing["leads"]:
        (lead, low, high), other = one["lead"], f"{ROLES[one['role']]}, {named(one['model'])}"
        said = f"It leads {other}, by {with_interval(lead, low, high)}"
        if lead < 0:
            said = f"It trails {other}, by {with_interval(-lead, -high, -low)}"
        leads.append((said, noise_verdict(one["within_noise"], low, high)))
    best, size = named(standing["model"]), f"{standing['count']:,} {unit}"
    return f"By {subject}, the best model is {best}: {score} on {size}.", leads
