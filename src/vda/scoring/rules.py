"""The rules by which answers can be scored, and which one holds for a set of true answers."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

Metric = Literal["auto", "by-kind", "vqa", "exact", "any", "relaxed", "anls"]
RULES = {
    "by-kind": "If the true answer is a number, the reply is read as a number. The same holds for "
    "yes or no, options, short texts and sentences.",
    "vqa": "This is the official VQA accuracy.",
    "exact": "A reply must be the true answer, apart from case, spaces, a closing full stop and "
    "spelling a number out.",
    "any": "A reply must be one of the listed answers, apart from case, spaces, a closing full "
    "stop and spelling a number out.",
    "relaxed": "This is ChartQA's relaxed accuracy, in which a number may be 5% off.",
    "anls": "This is DocVQA's average normalized Levenshtein similarity.",
}
SEVERAL = {
    "votes": "Several true answers count as annotators' votes, as in VQA. If any listed answer "
    "is right, use --metric any.",
    "any": "Where several answers are listed, any of them is right. To count them as annotators' "
    "votes, use --metric vqa.",
}
AGREEING = 0.2  # annotators repeat an answer in a larger share of lists; spellings never do


class Rule(NamedTuple):
    name: str
    several: str | None = None  # how a list of true answers counts, if there is one

    def __str__(self) -> str:
        is_implied = self.name not in ("by-kind", "exact") or not self.several
        return self.name if is_implied else f"{self.name} ({self.several})"


def explained(rule: str) -> str:
    """A few sentences that explain a rule, given its name as a table shows it."""
    name, _, several = rule.removesuffix(")").partition(" (")
    several = several or {"vqa": "votes", "any": "any"}.get(name, "")
    return f"The rule is {rule}. {RULES[name]} {SEVERAL.get(several, '')}".strip() if rule else ""


def rule_for(metric: Metric, answers: Iterable[Sequence[str]], official: bool) -> Rule:
    """The rule for these true answers. `official` means VQA's own layout, with ten annotators."""
    name = ("vqa" if official else "by-kind") if metric == "auto" else metric
    lists = (some for some in answers if len(some) > 1)
    if name not in ("by-kind", "exact"):
        return Rule(name, ("votes" if name == "vqa" else "any") if any(lists) else None)
    agree = [len({*some}) < len(some) for some in lists]
    return Rule(name, ("votes" if fmean(agree) > AGREEING else "any") if agree else None)
