"""What training and evaluation both read."""

from vda.corpus.questions import Questions
from vda.corpus.split import Split
from vda.regions.store import SHARD_FILE, Blind, RegionSource, RegionStore
from vda.stages.plan import CORPUS, REGIONS, SPLITS
from vda.stages.runner import Work

QUESTIONS_AT_ONCE, DIALOGS_AT_ONCE = 512, 32  # in evaluation, where the size changes no score


def open_regions(work: Work) -> RegionSource:
    if work.settings.regions.extractor == "none":
        return Blind()
    return RegionStore(shard.folder / SHARD_FILE for shard in work.plan.within(REGIONS))


def open_questions(work: Work) -> tuple[Questions, Split]:
    return Questions.load(CORPUS / "questions"), Split.load(SPLITS / f"{work.run.split}/split")
