"""What `vda.load` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from vda.data.batches import DialogBatches, SentenceTable
from vda.data.dialogs import tokenize_dialogs
from vda.data.prepared import live_extras
from vda.data.tokenizer import encode
from vda.datasets.visdial import MAX_OPTIONS, MAX_ROUNDS, Dialog, DialogFile, Round
from vda.errors import InputError
from vda.inference.pictures import Picture, PictureReader, Seen
from vda.metrics.ranking import ranks_from_scores, tie_breakers
from vda.nn import DialogBatch, DialogModel, QuestionBatch, VqaModel
from vda.training.precision import predicting

Scores = dict[str, float]


@dataclass(frozen=True)
class Reply:
    answer: str
    scores: Scores  # of each candidate, the best first
    history_weights: list[float] | None  # of the caption, then of each earlier turn
    boxes: list[list[float]]  # x1, y1, x2, y2 of each region, from 0 to 1
    region_weights: list[float] | None


class Answerer:
    """A trained model. `task` is "vqa" or "dialog"."""

    def __init__(
        self,
        model: VqaModel | DialogModel,
        answers: list[str],
        tokenizer: Tokenizer,
        reader: PictureReader,
        captioner: Callable[[Seen], str] | None,
    ) -> None:
        self.task = "dialog" if isinstance(model, DialogModel) else "vqa"
        self.sees = reader.sees
        self._model, self._answers, self._tokenizer = model, answers, tokenizer
        self._reader, self._extras, self._captioner = reader, live_extras(model), captioner
        if isinstance(model, DialogModel):
            self._usual = self._table(model, answers)

    def look(self, picture: Picture) -> Seen:
        """The picture's regions. Pass them in its place, and they are not extracted again."""
        return self._reader(picture)

    def caption(self, picture: Picture) -> str | None:
        """None if the model came with no captioner."""
        return self._captioner(self.look(picture)) if self._captioner else None

    def ask(
        self,
        picture: Picture,
        question: str,
        *,
        caption: str | None = None,
        history: Sequence[tuple[str, str]] = (),
        candidates: Sequence[str] | None = None,
    ) -> Reply:
        """`history` holds the earlier questions, each with its answer. A VQA model reads none.

        With no `candidates` the model chooses among the answers that it knows, or writes one.
        """
        history = [_turn(turn) for turn in history or ()]
        if len(history) >= MAX_ROUNDS:
            raise InputError(f"A dialog has at most {MAX_ROUNDS} rounds. Start a new one.")
        if isinstance(candidates, str):
            raise InputError(f"The candidates are one text, {candidates!r:.40}. Pass a list.")
        if candidates is not None and not 1 <= len(candidates) <= MAX_OPTIONS:
            raise InputError(
                f"There are {len(candidates):,} candidates. Give 1 to {MAX_OPTIONS:,}."
            )
        question, caption = _whole(question, "The question"), _whole(caption or "", "The caption")
        if candidates is not None:
            candidates = [_whole(text, "A candidate") for text in candidates]
        seen, model = self.look(picture), self._model
        boxes = seen.regions.boxes[0].tolist() if seen.width else []
        if isinstance(model, VqaModel):
            scores, looks = self._classify(model, self._batch(seen, question, "", []), candidates)
            return Reply(next(iter(scores)), scores, None, boxes, looks if seen.width else None)

        texts = self._answers if candidates is None else list(candidates)
        batch = self._batch(seen, question, caption, history)
        with predicting(model) as device:
            reading = model(batch.to(device))
            if model.generative and candidates is None:
                [words] = model.write_answers(reading.output[0, -1:]).tokens.tolist()
                texts = [self._tokenizer.decode([word for word in words if word])]
            table = self._usual if texts is self._answers else self._table(model, texts)
            options = torch.zeros(1, len(history) + 1, len(texts), dtype=torch.long)
            options[0, -1] = torch.arange(len(texts))  # only the last round is asked
            batch = replace(batch, options=options).to(device)
            scores = _best_first(texts, model.score_candidates(reading.output, table, batch)[0, -1])
        turns, regions = (
            None if weights is None else weights[0, -1].tolist()
            for weights in (reading.attention, reading.regions if seen.width else None)
        )
        return Reply(next(iter(scores)), scores, turns, boxes, regions)

    def _batch(
        self, seen: Seen, question: str, caption: str, history: Sequence[tuple[str, str]]
    ) -> DialogBatch:
        rounds = [Round(q, a, np.zeros(1, np.int32), 0) for q, a in [*history, (question, "")]]
        file = DialogFile(Path(), "", ["", *(a for _, a in history)], [Dialog("", caption, rounds)])
        dialogs = tokenize_dialogs(file, [""], self._tokenizer, {}, {})
        extras = replace(self._extras, pictures=seen.picture)
        return next(iter(DialogBatches(np.arange(1), 1, dialogs, seen, extras)))

    def _classify(
        self, model: VqaModel, asked: DialogBatch, candidates: Sequence[str] | None
    ) -> tuple[Scores, list[float] | None]:
        """And the weight of each region."""
        batch = QuestionBatch.of_first_rounds(asked, self._answers)
        with predicting(model) as device:
            found = model(batch.to(device))
        scores = _best_first(self._answers, found.logits[0])
        looks = None if found.regions is None else found.regions[0].tolist()
        if candidates is None:
            return scores, looks
        if unknown := [text for text in candidates if text not in scores]:
            raise InputError(f"This VQA model has no answer {unknown[0]!r}. Leave it out.")
        return {text: score for text, score in scores.items() if text in candidates}, looks

    def _table(self, model: DialogModel, texts: Sequence[str]) -> Any:
        sentences = SentenceTable(encode(self._tokenizer, texts), texts, self._extras)
        with predicting(model) as device:
            return model.candidate_table(sentences[np.arange(len(texts))].to(device))


def _turn(turn: object) -> tuple[str, str]:
    if not isinstance(turn, tuple | list) or len(turn) != 2:
        raise InputError(
            f"The history holds {turn!r:.40}. Pass a list of (question, answer) pairs."
        )
    return _whole(turn[0], "An earlier question"), _whole(turn[1], "An earlier answer")


def _whole(text: object, what: str) -> str:
    """A terminal in another encoding sends halves of characters, which no tokenizer takes."""
    if not isinstance(text, str):
        raise InputError(f"{what} is {text!r:.40}. Pass text.")
    return text.encode(errors="replace").decode()


def _best_first(texts: Sequence[str], scores: torch.Tensor) -> Scores:
    values = scores.float().cpu().numpy()
    order = ranks_from_scores(values, tie_breakers(texts)).argsort()
    return {texts[n]: float(values[n]) for n in order}
