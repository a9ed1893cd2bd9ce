"""Single questions about a scene, with answer priors that depend on their wording."""

from collections import defaultdict
from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

from vda.scenes.world import VALUES, Scene, count, names

NUMBER_WORDS = ["zero", "one", "two", "three", "four", "five"]
ANSWER_TYPES = {"truth": "yes/no", "count": "number"}
PRIOR_DECAY = 0.4  # each answer of a wording is this many times as likely as the one before it
SLIP = 0.05  # how often a simulated annotator gives a wrong answer

# Each wording, which is also VQA's question_type: the kind of its answer, and its favourite one.
WORDINGS = {
    "is there a": ("truth", "yes"),
    "are there any": ("truth", "no"),
    "is the": ("truth", "yes"),
    "does the": ("truth", "no"),
    "how many": ("count", "1"),
    "what number of": ("count", "0"),
    "what color is the": ("color", "red"),
    "which color": ("color", "yellow"),
    "what shape is the": ("shape", "circle"),
    "what kind of": ("shape", "triangle"),
    "where is the": ("side", "left"),
    "which side": ("side", "right"),
}


class Fact(NamedTuple):
    wording: str
    question: str
    answer: str

    @property
    def kind(self) -> str:
        return WORDINGS[self.wording][0]


def facts(scene: Scene) -> Iterator[Fact]:
    """Every question that the scene answers without doubt."""

    def fact(wording: str, rest: str, answer: str | int) -> Fact:
        if isinstance(answer, bool):
            answer = "yes" if answer else "no"
        return Fact(wording, f"{wording} {rest}", str(answer))

    for attribute in ("shape", "color"):
        for value in VALUES[attribute]:
            noun = value if attribute == "shape" else f"{value} object"
            number = count(scene, attribute, value)
            yield fact("is there a", noun, number > 0)
            yield fact("are there any", f"{noun}s", number > 0)
            yield fact("how many", f"{noun}s are there", number)
            yield fact("what number of", f"{noun}s can you see", number)
    for name, thing, known in names(scene):
        yield fact("where is the", name, thing.side)
        yield fact("which side", f"is the {name} on", thing.side)
        for size in VALUES["size"]:
            yield fact("does the", f"{name} look {size}", thing.size == size)
        if known == "shape":
            yield fact("what color is the", name, thing.color)
            yield fact("which color", f"does the {name} have", thing.color)
            for color in VALUES["color"]:
                yield fact("is the", f"{name} {color}", thing.color == color)
        else:
            yield fact("what shape is the", name, thing.shape)
            yield fact("what kind of", f"shape is the {name}", thing.shape)


def ask(scene: Scene, number: int, random: Random) -> list[Fact]:
    """Up to `number` questions of different wordings, each leaning to its favourite answers."""
    choices: dict[str, dict[str, list[Fact]]] = defaultdict(lambda: defaultdict(list))
    for fact in facts(scene):
        choices[fact.wording][fact.answer].append(fact)
    asked = []
    for wording in random.sample(list(choices), min(number, len(choices))):
        kind, favourite = WORDINGS[wording]
        values, answers = VALUES[kind], list(choices[wording])
        places = [(values.index(a) - values.index(favourite)) % len(values) for a in answers]
        [answer] = random.choices(answers, [PRIOR_DECAY**place for place in places])
        asked.append(random.choice(choices[wording][answer]))
    return asked


def annotate(fact: Fact, random: Random) -> dict[str, Any]:
    """Ten simulated answers, a few of them wrong or spelt out, as a VQA annotation."""

    def answer() -> str:
        value = random.choice(VALUES[fact.kind]) if random.random() < SLIP else fact.answer
        return NUMBER_WORDS[int(value)] if value.isdigit() and random.random() < 0.1 else value

    return {
        "question_type": fact.wording,
        "answer_type": ANSWER_TYPES.get(fact.kind, "other"),
        "multiple_choice_answer": fact.answer,
        "answers": [
            {"answer": answer(), "answer_confidence": "yes", "answer_id": person}
            for person in range(1, 11)
        ],
    }
