"""Write Table 1, the scores of the VQA models."""

from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from vda.data.questions import Questions
from vda.data.split import Split
from vda.evaluation.answering import rule_of
from vda.evaluation.floors import vqa_floors
from vda.evaluation.samples import Samples, load_samples, of_questions
from vda.files import load_json, save_json
from vda.models.names import BLIND, PRIOR, RAREST
from vda.reports.standings import intervals, of_column, standings
from vda.reports.tables import Result, save_hardware, save_table, table1, with_leads
from vda.runs import Run, seeds_of
from vda.scoring.rules import Metric


def run(
    out: Path,
    exports: tuple[Path],
    corpus: Path,
    splits: Path,
    scores: Path,
    data: str,
    runs: list[Run],
    cp: str | None,
    metric: Metric,
) -> None:
    def result(run: Run) -> Result:
        found = load_json(scores / run.name / "scores.json")
        found.pop("rule", None)
        return Result(run.model, run.gamma, run.seed, _of_split(run.split, found))

    @cache
    def baselines(name: str, stem: Path) -> dict[str, tuple[dict[str, Any], Samples]]:
        split = Split.load(stem)
        return {
            rule: (found.scores, of_questions(found, questions, split.test, name == "cp"))
            for rule, found in vqa_floors(questions, split, metric).items()
        }

    questions, results = Questions.load(corpus / "questions"), [*map(result, runs)]
    names = [*dict.fromkeys(str(run.split) for run in runs)]
    rules = [rule for rule in (RAREST, PRIOR) if rule == PRIOR or "cp" in names]
    by_seed = defaultdict[tuple[str, int], Samples](dict)
    for run in runs:
        by_seed[run.variant, run.seed] |= _of_split(run.split, load_samples(scores / run.name))
    for rule in (rule for rule in rules if all(run.model != rule for run in runs)):
        for name, seed in product(names, seeds_of(runs)):
            means, samples = baselines(name, Split.stem_for(splits / name, seed))[rule]
            results.append(Result(rule, None, seed, _of_split(name, means)))
            by_seed[rule, seed] |= _of_split(name, samples)
    seeds = {model: [by_seed[model, s] for s in seeds_of(runs)] for model, _ in [*by_seed]}
    table = table1(results, data, bool(cp), questions.reported, str(rule_of(questions, metric)))
    for name in names:
        table = with_leads(table, f"{name}_lead", of_column(seeds, f"{name}_overall"), BLIND["vqa"])
    table = table.join(intervals(table, seeds))
    save_json(out / "standings.json", standings(seeds, ["v2_overall", "cp_balanced"]))
    save_table(table, *exports)
    save_hardware((scores / run.name for run in runs), out)


def _of_split(split: str | None, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{split}_{name}": value for name, value in values.items()}
