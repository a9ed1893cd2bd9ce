"""Replies through the same batches as in the pipeline."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from vda.data.batches import DialogBatches, SentenceTable
from vda.data.dialogs import tokenize_dialogs
from vda.data.prepared import live_extras
from vda.data.tokenizer import UNKNOWN, encode
from vda.datasets.visdial import Dialog, DialogFile, Round
from vda.datasets.words import words_in
from vda.errors import InputError
from vda.inference.pictures import SeenPictures, SeenRegions
from vda.inference.replies import Reply, Request, best_first, in_groups
from vda.nn import DialogBatch, DialogModel, QuestionBatch, VqaModel
from vda.training.precision import predicting

AT_ONCE = {"vqa": 256, "dialog": 32}


class InBatches:
    def __init__(
        self, model: VqaModel | DialogModel, answers: list[str], tokenizer: Tokenizer
    ) -> None:
        self.model, self.answers, self.tokenizer = model, answers, tokenizer
        self.extras = live_extras(model)
        self._reads_strings = self.extras.strings or self.extras.sentences
        if isinstance(model, DialogModel):
            self._usual = self._table(model, answers)

    def knowledge(self) -> str:
        words = f"It knows {self.tokenizer.get_vocab_size() - 2:,} words. " * (
            not self._reads_strings
        )
        if self.model.generative:
            return words.strip()
        some = ", ".join(f"“{text:.30}”" for text in self.answers[:: len(self.answers) // 4 + 1])
        return f"{words}It chooses among {len(self.answers):,} answers, such as {some}."

    def unknown_words(self, text: str) -> list[str]:
        words = (
            [] if self._reads_strings else dict.fromkeys(words_in(text.lower().replace("'", "_")))
        )
        spelt = (word.replace("_", "'") for word in words)
        return [word for word in spelt if UNKNOWN in self.tokenizer.encode(word).ids]

    def __call__(self, requests: Sequence[Request]) -> list[Reply]:
        """Requests share a batch if they have as many turns, and as many candidates."""
        if isinstance(self.model, VqaModel):
            size, reply = AT_ONCE["vqa"], partial(self._classify, self.model)
        else:
            size, reply = AT_ONCE["dialog"], partial(self._rank, self.model)
        return in_groups(requests, lambda request: len(request.asked.history), size, reply)

    def _classify(self, model: VqaModel, requests: list[Request]) -> list[Reply]:
        alone = [r._replace(asked=r.asked._replace(history=())) for r in requests]
        batch = QuestionBatch.of_first_rounds(self._batch(alone), self.answers)
        with predicting(model) as device:
            if model.generative:
                written = model.write_answers(batch.to(device))
                return [Reply.to(r, {text: 0.0}) for r, text in zip(requests, written, strict=True)]
            found = model(batch.to(device))
        replies = []
        for n, request in enumerate(requests):
            scores = best_first(self.answers, found.logits[n])
            if candidates := request.candidates:
                if unknown := [text for text in candidates if text not in scores]:
                    raise InputError(f"This VQA model has no answer {unknown[0]!r}. Leave it out.")
                scores = {text: score for text, score in scores.items() if text in candidates}
            replies.append(Reply.to(request, scores, None, _row(found.regions, n)))
        return replies

    def _rank(self, model: DialogModel, requests: list[Request]) -> list[Reply]:
        batch, own = self._batch(requests), [r.candidates for r in requests if r.candidates]
        with predicting(model) as device:
            reading = model(batch.to(device))
            if model.generative and not own:
                written = model.write_answers(reading.output[:, -1]).tokens.tolist()
                own = [
                    [self.tokenizer.decode([word for word in words if word])] for words in written
                ]
            texts = [*dict.fromkeys(chain(*own))] if own else self.answers
            offered, row = own or [texts] * len(requests), {text: n for n, text in enumerate(texts)}
            options = torch.zeros(*batch.target.shape, len(offered[0]), dtype=torch.long)
            options[:, -1] = torch.tensor(
                [[row[t] for t in some] for some in offered]
            )  # the round asked
            table = self._table(model, texts) if own else self._usual
            scores = model.score_candidates(
                reading.output, table, replace(batch, options=options).to(device)
            )
        return [
            Reply.to(
                request,
                best_first(offered[n], scores[n, -1]),
                _row(reading.attention, (n, -1)),
                _row(reading.regions, (n, -1)),
            )
            for n, request in enumerate(requests)
        ]

    def _batch(self, requests: list[Request]) -> DialogBatch:
        dialogs = [
            Dialog(
                "",
                caption,
                [Round(q, a, np.zeros(1, np.int32), 0) for q, a in [*history, (question, "")]],
            )
            for question, caption, history in (request.asked for request in requests)
        ]
        answers = ["", *(turn.answer for dialog in dialogs for turn in dialog.rounds)]
        keys, seen = [*map(str, range(len(requests)))], [request.seen for request in requests]
        arrays = tokenize_dialogs(
            DialogFile(Path(), "", answers, dialogs), keys, self.tokenizer, {}, {}
        )
        extras = replace(self.extras, pictures=SeenPictures(seen) if seen[0].picture else None)
        return next(
            iter(DialogBatches(np.arange(len(keys)), len(keys), arrays, SeenRegions(seen), extras))
        )

    def _table(self, model: DialogModel, texts: Sequence[str]) -> Any:
        sentences = SentenceTable(encode(self.tokenizer, texts), texts, self.extras)
        with predicting(model) as device:
            return model.candidate_table(sentences[np.arange(len(texts))].to(device))


def _row(weights: torch.Tensor | None, at: Any) -> torch.Tensor | None:
    return None if weights is None else weights[at]
