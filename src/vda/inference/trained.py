"""Replies from a model that was trained here, through the same batches as in the pipeline."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from vda.asking.requests import Reply, Request, Responder, Scores, Shown, best_first
from vda.data.batches import DialogBatches, SentenceTable
from vda.data.dialogs import tokenize_dialogs
from vda.data.prepared import Extras, live_extras
from vda.data.tokenizer import UNKNOWN, encode
from vda.datasets.visdial import Dialog, DialogFile, Round
from vda.datasets.words import words_in
from vda.errors import InputError
from vda.inference.pictures import UNSEEN, Seen, SeenPictures, SeenRegions
from vda.models.own import PREFIX
from vda.nn import DialogBatch, DialogModel, QuestionBatch, VqaModel
from vda.ops.devices import device_of
from vda.training.model_folder import Card
from vda.training.precision import predicting

AT_ONCE = {"vqa": 256, "dialog": 32}
IMAGES_AT_ONCE = 16
SLOW_AT_ONCE = 8  # for a model that `is_slow`, and about one image


class TrainedModel(Responder):
    """A trained model. With no candidates, it picks a training answer, or generates one."""

    reads_any_text = False

    def __init__(
        self,
        folder: Path,
        model: VqaModel | DialogModel,
        card: Card,
        tokenizer: Tokenizer,
        read: Callable[[Shown], Seen] | None,
        extras: Extras | None = None,
    ) -> None:
        """A job gives no `read`, since its requests hold their regions, and its cached `extras`."""
        self.name, self.folder, self.model, self.tokenizer = str(folder), folder, model, tokenizer
        self.answers = answers = card.answers or []
        self._read = read
        self._recent = lru_cache(IMAGES_AT_ONCE)(read) if read else None
        self.has_regions, self.reads_options = card.extractor != "none", model.reads_options
        self.sees = self.has_regions or "pictures" in model.asks_for
        self.can_rank = isinstance(model, DialogModel)
        self.images_at_once = 1 if model.is_slow else IMAGES_AT_ONCE
        self.extras = extras or live_extras(model)
        self._reads_strings = self.extras.strings or self.extras.sentences
        if isinstance(model, DialogModel):
            self._usual = self._table(model, answers)

    def about(self) -> str:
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

    def facts(self) -> dict[str, str]:
        precision = str(self.model.precision).removeprefix("torch.")
        found = {"run as": f"{precision} on {device_of(self.model).type}"}
        return found | {name: version(name) for name in ("torch", "transformers")}

    def files(self) -> list[Path]:
        named = self.model.depends_on
        return [Path(self.name), *map(Path, [named] if isinstance(named, str | Path) else named)]

    def modules(self) -> list[str]:
        names = {kind.__module__ for part in self.model.modules() for kind in type(part).__mro__}
        own = [str(sys.modules[name].__file__) for name in names if name.startswith(PREFIX)]
        return [__name__, *own, *(name for name in names if name.startswith("vda."))]

    def look(self, image: Shown) -> Seen:
        if isinstance(image, Seen):  # `_read` checks its extractor
            return self._read(image) if self._read else image
        assert self._recent
        return self._recent(image)

    def reply(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Requests share a batch if they have equal numbers of turns and of candidates."""
        model, alike = self.model, defaultdict(list)
        task = "vqa" if isinstance(model, VqaModel) else "dialog"
        for n, request in enumerate(requests):
            turns = len(request.asked.history) * (task == "dialog")
            alike[turns, len(request.candidates or ())].append(n)
        size = SLOW_AT_ONCE if model.is_slow else AT_ONCE[task]
        for some in alike.values():
            for rows in (some[start : start + size] for start in range(0, len(some), size)):
                batch = [requests[n] for n in rows]
                batch = [replace(request, images=(self._seen(request),)) for request in batch]
                if isinstance(model, VqaModel):
                    yield from zip(rows, self._classify(model, batch), strict=True)
                else:
                    yield from zip(rows, self._rank(model, batch), strict=True)

    def _seen(self, request: Request) -> Seen:
        return self.look(*request.images) if self.sees else UNSEEN

    def _reply(
        self,
        request: Request,
        scores: Scores,
        turns: torch.Tensor | None = None,
        regions: torch.Tensor | None = None,
    ) -> Reply:
        """Build a `Reply`. The weights `turns` and `regions` may be padded."""
        seen, entries = self._seen(request), len(request.asked.history) + 1
        boxes = seen.regions.boxes[0].tolist() if seen.width else []
        return Reply(
            next(iter(scores)),
            scores,
            None if turns is None else turns[:entries].tolist(),
            boxes,
            None if regions is None or not boxes else regions[: len(boxes)].tolist(),
        )

    def _classify(self, model: VqaModel, requests: list[Request]) -> list[Reply]:
        alone = [replace(r, asked=r.asked._replace(history=())) for r in requests]
        batch = QuestionBatch.of_first_rounds(self._batch(alone), self.answers)
        with predicting(model) as device:
            if model.generative:
                written = model.write_answers(batch.to(device))
                return [
                    self._reply(r, {text: 0.0}) for r, text in zip(requests, written, strict=True)
                ]
            found = model(batch.to(device))
        replies = []
        for n, request in enumerate(requests):
            scores = best_first(self.answers, found.logits[n].float().cpu().numpy())
            if candidates := request.candidates:
                if unknown := [text for text in candidates if text not in scores]:
                    raise InputError(f"This VQA model has no answer {unknown[0]!r}. Leave it out.")
                scores = {text: score for text, score in scores.items() if text in candidates}
            replies.append(self._reply(request, scores, None, _row(found.regions, n)))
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
            self._reply(
                request,
                best_first(offered[n], scores[n, -1].float().cpu().numpy()),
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
            for question, caption, history, *_ in (request.asked for request in requests)
        ]
        answers = ["", *(turn.answer for dialog in dialogs for turn in dialog.rounds)]
        keys, seen = [*map(str, range(len(requests)))], [*map(self._seen, requests)]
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
