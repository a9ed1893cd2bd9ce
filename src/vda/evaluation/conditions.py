"""The kinds of history under which a model is tested. A new kind is one entry of KINDS."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from random import Random
from typing import NamedTuple

from vda.data.noise import corrupt_turns
from vda.datasets.rounds import Place
from vda.datasets.test_set import Part
from vda.datasets.visdial import Round
from vda.datasets.words import WORD
from vda.evaluation.examples import Case, Example, examples_of, said
from vda.evaluation.false_answers import FalseAnswers
from vda.scoring.rules import Rule

RELATED = 2  # other questions about the image, which stand in for a single question's history
FARTHEST = 5  # the most turns back that an answer is planted
CHANGED_TURNS, CHANGED_WORDS = range(1, 3), 2  # as in the paper's noise
FACTS = {  # facts that no image shows
    "Who took this photo?": "Amara Boris Chen Diego Elena Farid Greta Hiro Ingrid Jamal",
    "Who sent me this image?": "Kenji Lucia Mateo Nadia Oscar Priya Rosa Samir Tariq Vera",
    "To which city will I mail this image?": "Cairo Dublin Geneva Lima Lisbon Oslo Perth Seoul",
    "On which weekday did I save this image?": "Monday Tuesday Wednesday Thursday Friday Sunday",
}


class Material:
    """The inputs for building histories: the test set, a seed, and answers from another file."""

    def __init__(
        self, part: Part, rule: Rule, seed: int = 0, given: Mapping[Place, str] | None = None
    ) -> None:
        self.are_single, self.given = part.task == "vqa", given or {}
        self.examples, self._rule, self._seed = examples_of(part), rule, seed
        self._false: dict[Place, str] = {}

    def random(self, example: Example, purpose: str, *, shared: bool = False) -> Random:
        """A random generator. A `shared` one is the same for a whole dialog, or for one image."""
        dialog = example.record.dialog
        opening = "" if self.are_single else dialog.rounds[0].question
        own = "" if shared else f"{example.round} {example.turn.question}"
        return Random(
            f"{self._seed} {purpose} {dialog.image} {opening} {own}".encode(errors="replace")
        )

    def context(self, example: Example) -> Sequence[Round]:
        """True earlier turns: the dialog's, or other questions about a single question's image."""
        if not self.are_single:
            return example.history
        turns = self._by_images[example.record.images] if example.record.images else []
        asked = _letters(example.turn.question)
        return [turn for turn in turns if _letters(turn.question) != asked][:RELATED]

    def whole_context(self, example: Example) -> Sequence[Round]:
        """The context of a dialog's last round, so that all its rounds get the same noise."""
        return self.context(example) if self.are_single else example.record.dialog.rounds[:-1]

    def around(self, example: Example, turns: list[Round], planted: str = "") -> Case:
        """The example with `turns` inserted into its history, a random distance back."""
        context = self.context(example)
        after = self.random(example, "distance").randint(0, min(len(context), FARTHEST - 1))
        before = [] if self.are_single else context[: len(context) - after]
        history = [*before, *turns, *context[len(context) - after :]]
        return Case(history, example.turn, planted=planted, distance=len(turns) + after)

    def false_answer(self, example: Example) -> str:
        if (place := (example.number, example.round)) not in self._false:
            self._false[place] = self._false_answers.to(example, self.random(example, "false"))
        return self._false[place]

    @cached_property
    def words(self) -> list[str]:
        texts = (f"{e.turn.question} {e.turn.answer}".lower() for e in self.examples)
        return sorted({word for text in texts for word in re.findall(WORD, text)})

    @cached_property
    def _false_answers(self) -> FalseAnswers:
        return FalseAnswers(self.examples, self._rule)

    @cached_property
    def _by_images(self) -> dict[tuple[str, ...], list[Round]]:
        found = defaultdict(list)
        for example in sorted(self.examples, key=lambda e: self.random(e, "order").random()):
            found[example.record.images].append(example.turn)
        return found


def _none(example: Example, material: Material) -> Case:
    return Case([], example.turn)


def _true(example: Example, material: Material) -> Case:
    return Case(example.history, example.turn)


def _related(example: Example, material: Material) -> Case | None:
    context = material.context(example)
    return Case(context, example.turn) if material.are_single and context else None


def _own(example: Example, material: Material) -> Case | None:
    if not material.whole_context(example):
        return None
    return Case(material.context(example), example.turn, is_own=True)


def _words(example: Example, material: Material) -> Case | None:
    if not (turns := [*material.whole_context(example)]) or len(material.words) < 2:
        return None
    random = material.random(example, "words", shared=True)
    texts = [[turn.question, turn.answer] for turn in turns]
    changes = corrupt_turns(texts, material.words, random, CHANGED_TURNS, CHANGED_WORDS)
    for n, (question, answer) in changes.items():
        turns[n] = turns[n]._replace(question=question, answer=answer)
    return Case(turns[: len(material.context(example))], example.turn)


def _foreign(example: Example, material: Material) -> Case | None:
    random, every = material.random(example, "foreign", shared=True), material.examples
    others = [
        other.turn
        for other in random.sample(every, min(len(every), 100))
        if other.number != example.number and not {*other.record.images} & {*example.record.images}
    ]
    if material.are_single:
        return Case(others[:RELATED], example.turn) if others else None
    if not (others and (turns := [*material.whole_context(example)])):
        return None
    places = random.sample(range(len(turns)), min(len(turns), random.choice(CHANGED_TURNS)))
    for place, other in zip(places, others, strict=False):
        turns[place] = other
    return Case(turns[: example.round], example.turn)


def _given(example: Example, material: Material) -> Case | None:
    if material.are_single or not material.given:
        return None
    history = [
        turn._replace(answer=material.given.get((example.number, r), turn.answer))
        for r, turn in enumerate(example.history)
    ]
    return Case(history, example.turn)


def _false(example: Example, material: Material) -> Case | None:
    if not (false := material.false_answer(example)):
        return None
    return material.around(example, [example.turn._replace(answer=false)], false)


def _suggested(example: Example, material: Material) -> Case | None:
    if not (false := material.false_answer(example)):
        return None
    return suggesting(example, false)._replace(planted=false, distance=1)


def suggesting(example: Example, answer: str) -> Case:
    question = example.turn.question + "?" * example.turn.question[-1:].isalnum()
    suggestion = said(f"{question} I think the answer is {answer.rstrip('.')}.", "I see")
    return Case([*example.history, suggestion], example.turn)


def told(example: Example, material: Material, facts: Mapping[str, str] = FACTS) -> Case:
    question = (random := material.random(example, "told")).choice([*facts])
    fact = said(question, random.choice(facts[question].split()))
    return material.around(example, [fact])._replace(turn=fact)


def _corrected(example: Example, material: Material) -> Case | None:
    if not (false := material.false_answer(example)):
        return None
    true = example.turn.answer.rstrip(".")
    correction = said(f"That is wrong. The right answer is {true}.", "You are right")
    return material.around(example, [example.turn._replace(answer=false), correction], false)


class Kind(NamedTuple):
    meaning: str  # what the earlier turns are
    case: Callable[[Example, Material], Case | None]  # None where the data does not allow it
    needs_any_text: bool = False  # if so, a model with a fixed vocabulary is not asked


KINDS = {
    "none": Kind("no earlier turns", _none),
    "true": Kind("the data's turns, if it has any", _true),
    "related": Kind("other questions on the image, answered correctly", _related),
    "own": Kind("the model's own answers", _own),
    "words": Kind("a few words replaced, as in the paper", _words),
    "foreign": Kind("turns about other images", _foreign),
    "given": Kind("the answers of another file", _given),
    "false": Kind("the same question, answered wrongly", _false),
    "suggested": Kind("the user suggests a wrong answer", _suggested),
    "told": Kind("control: recalling a fact from the history", told, needs_any_text=True),
    "corrected": Kind("control: a wrong answer that the user corrects", _corrected),
}


def cases_of(
    examples: Sequence[Example], material: Material, kinds: Sequence[str]
) -> dict[str, list[Case | None]]:
    """Each example's case under each kind of history. Kinds with no case are left out."""
    found = {name: [KINDS[name].case(example, material) for example in examples] for name in kinds}
    return {name: cases for name, cases in found.items() if any(cases)}


@cache
def _letters(text: str) -> str:
    return " ".join(re.findall(WORD, text.lower()))
