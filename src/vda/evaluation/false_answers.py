"""Finding a plausible false answer among the data's other answers, without a model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from random import Random

from vda.datasets.options import lettered_in
from vda.evaluation.examples import Example, truth_of
from vda.scoring.english import bare, content, is_number, stems, tokens
from vda.scoring.replies import is_open, is_unsure, offered, yes_or_no
from vda.scoring.rules import Rule
from vda.scoring.scorer import Truth, mark
from vda.scoring.sentences import Pair, by_words, is_sentence

SEARCHED, TRIED = 500, 30  # other questions, and their answers
LONGEST = 4  # words
UNLIKE = 0.25  # the most credit that a false answer may get against a reference sentence


class FalseAnswers:
    def __init__(self, examples: Sequence[Example], rule: Rule) -> None:
        self._rule = rule
        self._by_opening = defaultdict[tuple[str, ...], list[Example]](list)
        for example in examples:
            words = bare(tokens(answer := example.turn.answer))
            is_short = 0 < len(words) <= LONGEST and not is_sentence(answer)
            if is_short and not is_unsure(words) and _kind(example) == "other":
                for length in range(3):
                    self._by_opening[tokens(example.turn.question)[:length]].append(example)

    def to(self, example: Example, random: Random) -> str:
        """The most plausible answer that the scorer rejects, or "" if there is none."""
        truth = truth_of(example.turn)
        found = islice(self._answers_of_same_kind(example, random), TRIED)
        return next((answer for answer in found if self._is_rejected(answer, truth)), "")

    def _answers_of_same_kind(self, example: Example, random: Random) -> Iterator[str]:
        turn, kind = example.turn, _kind(example)
        if options := [*filter(None, turn.row.options or lettered_in(turn.question))]:
            yield from random.sample(options, len(options))
        elif kind == "yes/no":
            yield "no" if yes_or_no(turn.answer, turn.question) else "yes"
        elif kind == "number":
            true = Decimal(next(filter(is_number, tokens(turn.answer))))
            is_year = 1500 < true < 2100 and "." not in str(true)
            step = 1 if is_year or (abs(true) < 10 and true == int(true)) else abs(true) / 4
            for far in 1, 2, 3, 4:
                near = [(true + sign * far * step).quantize(true) for sign in (-1, 1)]
                yield from (str(n) for n in random.sample(near, 2) if n >= 0 or true < 0)
        else:
            if (choices := offered(tokens(turn.question))) & {*tokens(turn.answer)}:
                yield from sorted(choices)
            yield from self._answers_to_similar_questions(example, random)

    def _answers_to_similar_questions(self, example: Example, random: Random) -> Iterator[str]:
        """Answers to similar questions on other images. One on the same image might be true."""
        asked, seen = tokens(example.turn.question), set()

        def dissimilarity(other: Example) -> float:
            theirs = {*tokens(other.turn.question)}
            return -len(theirs & {*asked}) / (len(theirs | {*asked}) or 1)

        for length in 2, 1, 0:
            pool = self._by_opening[asked[:length]]
            for other in sorted(random.sample(pool, min(len(pool), SEARCHED)), key=dissimilarity):
                is_elsewhere = not {*other.record.images} & {*example.record.images}
                if (
                    is_elsewhere
                    and other.number != example.number
                    and other.turn.answer not in seen
                ):
                    seen.add(other.turn.answer)
                    yield other.turn.answer

    def _is_rejected(self, answer: str, truth: Truth) -> bool:
        """Whether both the scoring rule and a word match with each true answer reject it."""
        for true in dict.fromkeys(truth.answers):
            if true in truth.sentences():
                grade = by_words(Pair(answer, true, truth.question))
                is_alike = stems(content(tokens(answer))) & stems(content(tokens(true)))
                if grade or (grade is None and is_alike):
                    return False
            elif mark([answer], [truth._replace(answers=[true])], Rule("by-kind"))[0].score:
                return False
        [found] = mark([answer], [truth], self._rule)
        return found.score <= (UNLIKE if truth.sentences() else 0)


def _kind(example: Example) -> str:
    question, answer = example.turn.question, example.turn.answer
    words = bare(tokens(answer))
    may_be_closed = words[:1] in (("yes",), ("no",)) or is_sentence(answer)
    if may_be_closed and not is_open(question) and yes_or_no(answer, question) is not None:
        return "yes/no"
    is_counted = len(words) == 1 or tokens(question)[:2] == ("how", "many")
    return "number" if is_counted and sum(map(is_number, words)) == 1 else "other"
