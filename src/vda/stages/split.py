"""Split the questions as their files do (v2), or with changing answer priors (cp)."""

from pathlib import Path

from vda.data.questions import Questions
from vda.data.split import make_split, version_in
from vda.progress import say
from vda.settings import schema


def run(out: Path, corpus: Path, name: str, split: schema.Split) -> None:
    questions = Questions.load(corpus / "questions")
    is_rebuilt = name == "cp" and not questions.in_cp_test.any()
    shared = split.model_dump(exclude={"seed", "versions"})
    for version in reversed(range(split.versions if is_rebuilt else 1)):
        made = make_split(questions, name, seed=split.seed + version, **shared)
        made.save(version_in(out, version))
    test_name = questions.reported if name == "v2" else "test"
    say(
        f"{name}: {len(made.train):,} questions to train on, "
        f"{len(made.held_out):,} for validation, {len(made.shifted):,} for shifted validation, "
        f"{len(made.test):,} to test on ({test_name}); {len(made.answers):,} answers"
    )
    if is_rebuilt and split.versions > 1:
        say(f"cp: that is the first of {split.versions} versions, which the seeds use in turn")
    parts = made.train, made.held_out, made.shifted, made.test
    if unused := len(questions.ids) - sum(map(len, parts)):
        say(f"{name}: {unused:,} questions about the dialogs' test images are left out")
