"""`vda split`: the ordinary VQA split, or the one with changing priors."""

from vda.corpus.questions import Questions
from vda.corpus.split import make_split
from vda.progress import say
from vda.stages.plan import CORPUS
from vda.stages.runner import Work


def run(work: Work) -> None:
    name = work.job.folder.name
    questions = Questions.load(CORPUS / "questions")
    split = make_split(questions, name, **work.settings.split.model_dump())
    split.save(work.out / "split")
    say(
        f"{name}: {len(split.train):,} questions to train on, {len(split.held_out):,} held out, "
        f"{len(split.shifted):,} shifted, {len(split.test):,} to test; "
        f"{len(split.answers):,} answers"
    )
    parts = split.train, split.held_out, split.shifted, split.test
    if unused := len(questions.ids) - sum(map(len, parts)):
        say(f"{name}: {unused:,} questions about the dialogs' test pictures are left out")
