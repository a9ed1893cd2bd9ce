"""`vda pretrain`: train a VQA model."""

from dataclasses import replace

from vda.corpus.batches import QuestionBatches
from vda.models import vqa
from vda.regions.resident import resident_if_it_fits
from vda.stages.building import new_model
from vda.stages.fitting import fit
from vda.stages.inputs import (
    QUESTIONS_AT_ONCE,
    open_questions,
    open_reader,
    open_regions,
    open_tokenizer,
    refuse_peeking,
)
from vda.stages.plan import OWN
from vda.stages.runner import Work
from vda.training.answering import answer
from vda.training.devices import device_of


def run(work: Work) -> None:
    store, (questions, split) = open_regions(work), open_questions(work)
    sizes = {"answers": len(split.answers), "question_types": len(set(questions.question_types))}
    model, card, schedule = new_model(work, vqa.find(work.run.model, OWN), store, **sizes)
    settings, reader = work.settings.pretrain, open_reader(model, card)
    store = resident_if_it_fits(store, device_of(model))
    train = QuestionBatches(
        split.train, settings.batch_size, questions, split, store, reader, settings.by_picture
    )
    held_out = train.over(split.held_out, QUESTIONS_AT_ONCE)
    refuse_peeking(work.run, model, train)
    fit(
        work,
        model,
        replace(card, answers=split.answers),
        open_tokenizer(),
        train,
        lambda: answer(model, held_out).scores["overall"],
        schedule,
    )
