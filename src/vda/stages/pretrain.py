"""`vda pretrain`: train a VQA model."""

from vda.corpus.batches import QuestionBatches
from vda.models.vqa import MODELS
from vda.stages.fitting import fit
from vda.stages.inputs import QUESTIONS_AT_ONCE, open_questions, open_regions
from vda.stages.runner import Work
from vda.training.answering import answer


def run(work: Work) -> None:
    settings, store, (questions, split) = (
        work.settings.pretrain,
        open_regions(work),
        open_questions(work),
    )
    held_out = QuestionBatches(split.held_out, QUESTIONS_AT_ONCE, questions, split, store)
    fit(
        work,
        MODELS[work.run.model],
        settings,
        store,
        QuestionBatches(split.train, settings.batch_size, questions, split, store),
        lambda model: answer(model, held_out).scores["overall"],
        answers=split.answers,
    )
