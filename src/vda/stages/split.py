"""Split the questions as their files do (v2), or with changing priors (cp)."""

from pathlib import Path

from vda.data.questions import Questions
from vda.data.split import make_split
from vda.progress import say
from vda.settings import schema


def run(out: Path, corpus: Path, name: str, split: schema.Split) -> None:
    questions = Questions.load(corpus / "questions")
    made = make_split(questions, name, **split.model_dump())
    made.save(out / "split")
    side = questions.reported if name == "v2" else "test"
    say(
        f"{name}: {len(made.train):,} questions to train on, {len(made.held_out):,} held out, "
        f"{len(made.shifted):,} shifted, {len(made.test):,} reported as {side}; "
        f"{len(made.answers):,} answers"
    )
    parts = made.train, made.held_out, made.shifted, made.test
    if unused := len(questions.ids) - sum(map(len, parts)):
        say(f"{name}: {unused:,} questions about the dialogs' test pictures are left out")
