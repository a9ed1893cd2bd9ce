"""Building an `Exam` from a test set and the user's options."""

from dataclasses import dataclass
from pathlib import Path

from vda.asking.dialogs import open_images
from vda.datasets.extra_files import answers_in, read_answers
from vda.datasets.test_set import Benchmark, Part
from vda.errors import InputError
from vda.evaluation.conditions import KINDS, Material, cases_of
from vda.evaluation.exam import TRUE, Exam
from vda.evaluation.examples import examples_of, truth_of
from vda.progress import say
from vda.scoring.rules import Metric, rule_for
from vda.scoring.scorer import mark


@dataclass(frozen=True)
class Design:
    """What is asked of the test set, and how it is scored."""

    metric: Metric = "auto"
    limit: int | None = None
    seed: int = 0
    histories: bool = False
    answers: Path | None = None  # for the history `given`


def exam_of(benchmark: Benchmark, part: Part, design: Design) -> Exam:
    every, examples = examples_of(part), examples_of(part, design.limit, design.seed)
    rule = rule_for(design.metric, (truth_of(e.turn).answers for e in every), part.is_official)
    if sentences := [t for e in examples if (t := truth_of(e.turn)).sentences()][:20]:
        mark(["something else"] * len(sentences), sentences, rule)  # which may need a download
    given = {}
    if design.answers and part.task == "dialog":
        file, dialogs = read_answers(design.answers), [record.dialog for record in part.records]
        given, turns = answers_in(file, dialogs), sum(len(d.rounds) for d in dialogs)
        if 2 * len(given) < turns:
            raise InputError(
                f"{file.path} answers only {len(given):,} of the {turns:,} questions. Name a file "
                "with the same images and the same questions."
            )
        wrong = sum(answer != dialogs[d].rounds[r].answer for (d, r), answer in given.items())
        say(
            f"{file.path.name} answers {len(given):,} of the {turns:,} questions, {wrong:,} of "
            "them in other words than the truth. The rest keep their true answers."
        )
    elif design.answers and len(benchmark.parts) == 1:
        raise InputError("--answers fills the history of dialogs, and the data has none. Drop it.")
    kinds = [*KINDS] if design.histories else [TRUE, "given"]
    cases = cases_of(examples, Material(part, rule, design.seed, given), kinds)
    names = dict.fromkeys(name for example in examples for name in example.record.images)
    return Exam(part.task, examples, cases, rule, open_images(benchmark.root, names))
