"""Ten-round dialogs that mix context-free questions with ones that need one earlier turn.

"It" always means the thing that was last named: in the caption, or in a question about "the ...".
"""

from random import Random
from typing import NamedTuple

from vda.scenes.questions import facts
from vda.scenes.world import VALUES, Scene, Thing, names

ROUNDS = 10
CANDIDATES = 100
FOLLOW_UP_SHARE = 0.5
PLAIN_ANSWER_SHARE = 0.85  # the other answers are paraphrases

ABOUT = {
    "color": "what color is {}",
    "shape": "what shape is {}",
    "size": "how big is {}",
    "side": "which side is {} on",
}
PHRASINGS = {  # the plain one first
    "color": ["{}", "it is {}", "looks {}", "{} i think", "a shade of {}"],
    "shape": ["a {}", "it is a {}", "looks like a {}", "a {} i think", "some kind of {}"],
    "size": ["{}", "it is {}", "looks {}", "{} i think", "rather {}"],
    "side": ["{}", "on the {}", "the {} side", "{} i think", "over to the {}"],
    "count": ["{}", "i see {}", "i count {}", "{} i think", "{} of them"],
    "truth": ["{}", "{} i think", "i would say {}", "{} for sure", "clearly {}"],
}
MEANINGS = {  # every answer there is -> (kind, value)
    phrasing.format(value): (kind, value)
    for kind, phrasings in PHRASINGS.items()
    for value in VALUES[kind]
    for phrasing in phrasings
}


class Turn(NamedTuple):
    question: str
    answer: str
    options: list[str]
    needs: int | None  # the round that says what "it" is; 0 is the caption

    @property
    def relevance(self) -> list[float]:
        return [
            1.0 if option == self.answer else 0.8 * (MEANINGS[option] == MEANINGS[self.answer])
            for option in self.options
        ]


def converse(scene: Scene, random: Random) -> tuple[str, list[Turn]]:
    """A caption and its turns. No attribute of a thing is asked for once it has been told."""
    nameable = names(scene)
    general = [fact for fact in facts(scene) if fact.wording in ("is there a", "how many")]
    random.shuffle(general)
    told: set[tuple[Thing, str]] = set()

    def untold(thing: Thing) -> list[str]:
        return [attribute for attribute in ABOUT if (thing, attribute) not in told]

    def ask_about(thing: Thing, subject: str, needs: int | None) -> Turn:
        attribute = random.choice(untold(thing))
        told.add((thing, attribute))
        question = ABOUT[attribute].format(subject)
        return _turn(question, attribute, getattr(thing, attribute), needs, random)

    caption, topic, named_in = "a picture of some shapes", None, 0
    if nameable:
        name, topic, given = random.choice(nameable)
        told.add((topic, given))
        caption = f"a picture of some shapes with one {name}"
    turns = []
    for number in range(1, ROUNDS + 1):
        others = [entry for entry in nameable if entry[1] != topic and len(untold(entry[1])) > 1]
        if topic and untold(topic) and random.random() < FOLLOW_UP_SHARE:
            turns.append(ask_about(topic, "it", named_in))
        elif others and random.random() < 0.5:
            (name, topic, given), named_in = random.choice(others), number
            told.add((topic, given))
            turns.append(ask_about(topic, f"the {name}", None))
        else:
            fact = general.pop()
            turns.append(_turn(fact.question, fact.kind, fact.answer, None, random))
    return caption, turns


def _turn(question: str, kind: str, value: str, needs: int | None, random: Random) -> Turn:
    """A turn whose candidates hold every paraphrase and every other value of the same kind."""
    plain, *paraphrases = PHRASINGS[kind]
    phrasing = plain if random.random() < PLAIN_ANSWER_SHARE else random.choice(paraphrases)
    hard = [text for text, meaning in MEANINGS.items() if meaning[0] == kind]
    easy = [text for text, meaning in MEANINGS.items() if meaning[0] != kind]
    options = hard + random.sample(easy, CANDIDATES - len(hard))
    random.shuffle(options)
    return Turn(question, phrasing.format(value), options, needs)
