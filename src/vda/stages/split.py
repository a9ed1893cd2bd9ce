"""`vda split`: the ordinary VQA split, or the one with changing priors."""

from vda.corpus.questions import Questions
from vda.corpus.split import make_split
from vda.progress import say
from vda.stages.plan import CORPUS
from vda.stages.runner import Work


def run(work: Work) -> None:
    name = work.job.folder.name
    split = make_split(
        Questions.load(CORPUS / "questions"), name, **work.settings.split.model_dump()
    )
    split.save(work.out / "split")
    say(
        f"{name}: {len(split.train):,} questions to train on, {len(split.held_out):,} held out, "
        f"{len(split.shifted):,} shifted, {len(split.test):,} to test; "
        f"{len(split.answers):,} answers"
    )
