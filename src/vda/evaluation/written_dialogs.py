"""A dialog model's generated answers: for Tables 2 and 3, and under each kind of history."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from vda.asking.requests import Responder, Shown
from vda.data.batches import DialogBatches
from vda.data.dialogs import Dialogs
from vda.datasets.test_set import Part, Record
from vda.datasets.visdial import Dialog
from vda.evaluation.conditions import KINDS, Material, cases_of
from vda.evaluation.exam import OTHER_IMAGE, TRUE, Exam, Result, listed
from vda.evaluation.examples import Case, Example, examples_of, said
from vda.evaluation.outcomes import SHOWN, Outcomes
from vda.evaluation.robustness import arrays_of
from vda.evaluation.samples import save_samples
from vda.evaluation.written import faults_of, images_of, replies_to, store_for
from vda.metrics.intervals import Sample
from vda.scoring.rules import Metric, Rule, rule_for

NOISY = "noisy"


@dataclass(frozen=True)
class Writer:
    model: Responder
    dialogs: Dialogs
    images: Mapping[str, Shown]  # of the dialogs that are asked, by their keys
    rule: Rule
    store: Path | None

    @classmethod
    def of(
        cls, model: Responder, batches: DialogBatches, metric: Metric, kept: Path | None
    ) -> Self:
        """A `Writer` for a chat model, on the dialogs of these batches."""
        dialogs, shown = batches.dialogs, images_of(batches.pictures, batches.rows)
        images = {dialogs.pictures[d]: one for d, one in zip(batches.rows, shown, strict=True)}
        rule, store = rule_for(metric, [], False), store_for(model, batches.extras, kept)
        return cls(model, dialogs, images, rule, store)

    def score(self) -> float:
        examples = examples_of(self._part(self.dialogs))
        result = self._result(examples, {TRUE: [Case(e.history, e.turn) for e in examples]})
        return float(result.graded[TRUE].scores.mean())

    def for_the_tables(self, noisy: Dialogs, folder: Path) -> dict[str, dict[str, float | None]]:
        """The columns of Tables 2 and 3. Each round's outcome is saved in `folder`."""
        examples = examples_of(self._part(self.dialogs))
        corrupted = zip(examples, examples_of(self._part(noisy)), strict=True)
        cases: dict[str, list[Case | None]] = {
            TRUE: [Case(example.history, example.turn) for example in examples],
            NOISY: [Case(other.history, example.turn) for example, other in corrupted],
        }
        graded = self._result(examples, cases, [OTHER_IMAGE]).graded
        owners, columns = np.array([example.number for example in examples]), {}
        for name, kind in ("clean", TRUE), (NOISY, NOISY):
            replies, scores = [*filter(None, graded[kind].replies)], graded[kind].scores
            answers = [reply.written for reply in replies[:SHOWN]]
            outcomes = Outcomes(owners, owners, scores, answers, None, None, True, str(self.rule))
            outcomes.save(folder / f"written_{name}")
            faults = {f"written_{key}": count for key, count in faults_of(replies).items()}
            columns[name] = {"written": float(scores.mean()), "pretrained": 1} | faults
            samples = {"written": outcomes.sample}
            if kind == TRUE and (other := graded.get(OTHER_IMAGE)):
                columns[name]["written_other_image"] = float(other.scores.mean())
                samples["written_other_image"] = Sample(other.scores, owners)
            save_samples(folder, samples, f"_written_{name}")
        return columns

    def under_each_history(self, count: int, given: Dialogs | None) -> dict[str, np.ndarray]:
        """Score the first `count` dialogs. `given` has answers from another file as history."""
        part = self._part(self.dialogs)
        examples = [example for example in examples_of(part) if example.number < count]
        answers = {
            (e.number, e.round): e.turn.answer
            for e in (examples_of(self._part(given)) if given else ())
        }
        material = Material(part, Rule("exact"), given=answers)  # the same for every row
        kinds = [n for n, k in KINDS.items() if self.model.reads_any_text or not k.needs_any_text]
        found = arrays_of(self._result(examples, cases_of(examples, material, kinds)))
        owners = np.array([example.number for example in examples])
        return found | {"dialog": owners, "rule": np.array(str(self.rule))}

    def _result(
        self,
        examples: list[Example],
        cases: dict[str, list[Case | None]],
        extras: Iterable[str] = (),
    ) -> Result:
        exam = Exam("dialog", examples, cases, self.rule, self.images)
        every = listed([requests := exam.requests(self.model, extras)])
        replies = dict(zip(every, replies_to(self.model, every, self.store), strict=True))
        return exam.result(requests, replies.__getitem__)

    def _part(self, dialogs: Dialogs) -> Part:
        texts = dialogs.posed_texts if self.model.reads_options else dialogs.texts
        records = []
        for d, count in enumerate(dialogs.asked.sum(axis=1)):
            rounds = [said(texts[q], texts[a]) for q, a in dialogs.turns[d, :count]]
            dialog = Dialog(dialogs.images[d], texts[dialogs.caption[d]], rounds)
            records.append(Record(dialog, (dialogs.pictures[d],)))
        return Part("dialog", records, dialogs.side, [])
