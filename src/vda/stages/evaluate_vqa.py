"""`vda evaluate vqa`: score a VQA model on the test side of its split."""

from dataclasses import replace

import numpy as np

from vda.corpus.batches import QuestionBatches
from vda.corpus.questions import Questions
from vda.files import save_json
from vda.models import vqa
from vda.stages.inputs import QUESTIONS_AT_ONCE, open_questions, open_reader, open_regions
from vda.stages.plan import OWN
from vda.stages.runner import Work
from vda.stages.tracking import Tracker
from vda.training.answering import answer, styles
from vda.training.devices import prepare
from vda.training.model_folder import load_card, load_model

STYLE_SAMPLE = 1000


def run(work: Work) -> None:
    device = prepare(**work.settings.runtime.model_dump())
    store, (questions, split) = open_regions(work), open_questions(work)
    folder, blueprint = work.run.model_folder, vqa.find(work.run.model, OWN)
    model = load_model(folder, blueprint, store.extractor).to(device)
    reader = open_reader(model, load_card(folder))
    test = QuestionBatches(split.test, QUESTIONS_AT_ONCE, questions, split, store, reader)

    answers, scores = answer(model, test)
    scores["shuffled_regions"] = None
    if store.width:
        shuffled = replace(test, questions=questions.with_shuffled_pictures(split.test))
        scores["shuffled_regions"] = answer(model, shuffled).scores["overall"]
    results = zip(split.test, answers, strict=True)
    predictions = [{"question_id": questions.ids[row], "answer": text} for row, text in results]
    save_json(work.out / "predictions.json", predictions)
    save_json(work.out / "scores.json", scores, indent=1)

    sample = _distinct_sample(questions, split.test)
    if (style := styles(model, test.over(sample, QUESTIONS_AT_ONCE))) is not None:
        types = [questions.answer_types[row] for row in sample]
        np.savez(work.out / "style.npz", style=style, answer_types=types)
    Tracker(work.plan).enter(work.run, scores=work.out)


def _distinct_sample(questions: Questions, rows: np.ndarray) -> np.ndarray:
    """Style depends on the wording alone, so a repeated question would be the same point again."""
    _, first = np.unique(questions.tokens[rows], axis=0, return_index=True)
    return np.random.default_rng(0).permutation(rows[first])[:STYLE_SAMPLE]
