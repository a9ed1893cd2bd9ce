"""The noisy-history test. Only the copies that later rounds read are changed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from random import Random

import numpy as np
from tokenizers import Tokenizer

from vda.data.dialogs import Dialogs
from vda.data.tokenizer import encode
from vda.datasets.rounds import Place
from vda.datasets.words import WORD
from vda.errors import InputError

Turn = list[str]  # a question and its answer


def corrupt_history(
    dialogs: Dialogs, tokenizer: Tokenizer, *, seed: int, rounds: range, max_words: int
) -> Dialogs:
    """In a number of `rounds` of each dialog, replace 1 to `max_words` words by training words."""
    words, changes = _training_words(tokenizer), dict[Place, Turn]()
    for d, earlier, random in _histories(dialogs, seed):
        changed = corrupt_turns(earlier, words, random, rounds, max_words)
        changes |= {(d, r): turn for r, turn in changed.items()}
    return _rewritten(dialogs, tokenizer, changes)


def corrupt_turns(
    earlier: list[Turn], words: list[str], random: Random, rounds: range, max_words: int
) -> dict[int, Turn]:
    """Corrupt the history of one dialog, as `corrupt_history` does. Returns the changed turns."""
    worded = [r for r, turn in enumerate(earlier) if re.search(WORD, " ".join(turn))]
    return {
        r: _replace_words(earlier[r], random.randint(1, max_words), words, random)
        for r in random.sample(worded, min(len(worded), random.choice(rounds)))
    }


def garble_history(dialogs: Dialogs, tokenizer: Tokenizer, seed: int, percent: int) -> Dialogs:
    """Replace each word of each earlier turn with a chance of `percent` percent."""
    words, changes = _training_words(tokenizer), {}
    for d, earlier, random in _histories(dialogs, seed):
        for r, turn in enumerate(earlier):
            count = sum(100 * random.random() < percent for _ in re.findall(WORD, " ".join(turn)))
            changes[d, r] = _replace_words(turn, count, words, random)
    return _rewritten(dialogs, tokenizer, changes)


def swap_turns(dialogs: Dialogs, *, seed: int, rounds: range) -> Dialogs:
    """In each dialog's history, replace some number of `rounds` by whole turns of other dialogs."""
    turns, asked = dialogs.turns.copy(), dialogs.asked.sum(axis=1).tolist()
    for d, length in enumerate(asked if len(asked) > 1 else []):
        random = _generator(dialogs, d, seed)
        for r in random.sample(range(length - 1), min(length - 1, random.choice(rounds))):
            other = (d + random.randrange(1, len(asked))) % len(asked)
            turns[d, r] = dialogs.turns[other, random.randrange(asked[other])]
    return dialogs.with_turns(turns)


def with_answers(dialogs: Dialogs, tokenizer: Tokenizer, answers: Mapping[Place, str]) -> Dialogs:
    """Put `answers` into the history. A round that `answers` lacks keeps its true answer."""
    changes = {at: [dialogs.texts[dialogs.question[at]], text] for at, text in answers.items()}
    return _rewritten(dialogs, tokenizer, changes)


def _histories(dialogs: Dialogs, seed: int) -> Iterator[tuple[int, list[Turn], Random]]:
    """Each dialog's turns except the last, which no round reads, and its own random generator."""
    for d, asked in enumerate(dialogs.asked.sum(axis=1)):
        earlier = [[dialogs.texts[row] for row in turn] for turn in dialogs.turns[d, : asked - 1]]
        yield d, earlier, _generator(dialogs, d, seed)


def _generator(dialogs: Dialogs, d: int, seed: int) -> Random:
    return Random(f"{seed} {dialogs.images[d]} {dialogs.seed[d]}")


def _rewritten(dialogs: Dialogs, tokenizer: Tokenizer, changes: Mapping[Place, Turn]) -> Dialogs:
    turns, new = dialogs.turns.copy(), dict[str, int]()
    for place, turn in changes.items():
        for part, text in enumerate(turn):
            if text != dialogs.texts[turns[*place, part]]:
                turns[*place, part] = new.setdefault(text, len(dialogs.texts) + len(new))
    tokens = np.concatenate([dialogs.tokens, encode(tokenizer, [*new])])
    return replace(dialogs.with_turns(turns), texts=[*dialogs.texts, *new], tokens=tokens)


def _training_words(tokenizer: Tokenizer) -> list[str]:
    words = sorted(word for word in tokenizer.get_vocab() if re.fullmatch(WORD, word))
    if len(words) < 2:
        raise InputError(
            "History noise needs two training words. Lower text.min_word_count in params.yaml."
        )
    return words


def _replace_words(texts: Turn, count: int, words: list[str], random: Random) -> Turn:
    pieces = [re.split(f"({WORD})", text) for text in texts]  # the odd pieces are words
    places = [(parts, at) for parts in pieces for at in range(1, len(parts), 2)]
    for parts, at in random.sample(places, min(count, len(places))):
        parts[at] = next(word for word in random.sample(words, 2) if word != parts[at].lower())
    return ["".join(parts) for parts in pieces]
