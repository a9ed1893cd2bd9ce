"""Table 1."""

from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path

from vda.data.questions import Questions
from vda.data.split import Split
from vda.evaluation.answering import rule_of
from vda.evaluation.floors import vqa_floors
from vda.evaluation.outcomes import Outcomes
from vda.files import load_json
from vda.models.names import BLIND, PRIOR, RAREST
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
        by_split = {f"{run.split}_{key}": value for key, value in found.items() if key != "rule"}
        return Result(run.model, run.gamma, run.seed, by_split)

    questions, results = Questions.load(corpus / "questions"), [*map(result, runs)]
    names = [*dict.fromkeys(str(run.split) for run in runs)]
    rules = [rule for rule in (RAREST, PRIOR) if rule == PRIOR or "cp" in names]
    floors = cache(lambda stem: vqa_floors(questions, Split.load(stem), metric))
    for rule in (rule for rule in rules if all(run.model != rule for run in runs)):
        for name, seed in product(names, seeds_of(runs)):
            found = floors(Split.stem_for(splits / name, seed))[rule]
            results.append(Result(rule, None, seed, {f"{name}_{k}": v for k, v in found.items()}))
    table = table1(results, data, bool(cp), questions.reported, str(rule_of(questions, metric)))
    for name in names:
        samples = defaultdict(list)
        for run in (run for run in runs if run.split == name):
            samples[run.variant].append(Outcomes.of(scores / run.name).sample)
        table = with_leads(table, f"{name}_lead", samples, BLIND["vqa"])
    save_table(table, *exports)
    save_hardware((scores / run.name for run in runs), out)
