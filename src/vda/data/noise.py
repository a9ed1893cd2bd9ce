"""The noisy-history test."""

import re
from dataclasses import replace
from random import Random

import numpy as np
from tokenizers import Tokenizer

from vda.data.dialogs import Dialogs
from vda.data.tokenizer import encode
from vda.datasets.words import WORD
from vda.errors import InputError


def corrupt_history(
    dialogs: Dialogs, tokenizer: Tokenizer, *, seed: int, rounds: range, max_words: int
) -> Dialogs:
    """In some number of `rounds` of each dialog, replace 1 to `max_words` words by training words.

    Only the copies that later rounds read are changed, so never a dialog's last turn.
    """
    words = sorted(word for word in tokenizer.get_vocab() if re.fullmatch(WORD, word))
    if len(words) < 2:
        raise InputError(
            "Noise needs two training words. Lower text.min_word_count in params.yaml."
        )
    turns = dialogs.turns.copy()
    rewritten: list[str] = []
    for d, asked in enumerate(dialogs.asked.sum(axis=1)):
        random = _generator(dialogs, d, seed)
        earlier = [[dialogs.texts[row] for row in turn] for turn in turns[d, : asked - 1]]
        worded = [r for r, turn in enumerate(earlier) if re.search(WORD, " ".join(turn))]
        for r in random.sample(worded, min(len(worded), random.choice(rounds))):
            noisy = _replace_words(earlier[r], random.randint(1, max_words), words, random)
            for part, text in enumerate(noisy):
                if text != earlier[r][part]:
                    turns[d, r, part] = len(dialogs.texts) + len(rewritten)
                    rewritten.append(text)
    tokens = np.concatenate([dialogs.tokens, encode(tokenizer, rewritten)])
    return replace(dialogs, texts=dialogs.texts + rewritten, tokens=tokens, turns=turns)


def swap_turns(dialogs: Dialogs, *, seed: int, rounds: range) -> Dialogs:
    """In each dialog's history, replace some number of `rounds` by whole turns of other dialogs."""
    turns, asked = dialogs.turns.copy(), dialogs.asked.sum(axis=1).tolist()
    for d, length in enumerate(asked if len(asked) > 1 else []):
        random = _generator(dialogs, d, seed)
        for r in random.sample(range(length - 1), min(length - 1, random.choice(rounds))):
            other = (d + random.randrange(1, len(asked))) % len(asked)
            turns[d, r] = dialogs.turns[other, random.randrange(asked[other])]
    return replace(dialogs, turns=turns)


def history_differs(clean: Dialogs, noisy: Dialogs) -> np.ndarray:
    """(N, R): the rounds that come after a changed turn."""
    changed = (clean.turns != noisy.turns).any(axis=-1)
    return (changed.cumsum(axis=1) - changed > 0) & clean.asked


def _generator(dialogs: Dialogs, d: int, seed: int) -> Random:
    return Random(f"{seed} {dialogs.images[d]} {dialogs.seed[d]}")


def _replace_words(texts: list[str], count: int, words: list[str], random: Random) -> list[str]:
    pieces = [re.split(f"({WORD})", text) for text in texts]  # the odd pieces are words
    places = [(parts, at) for parts in pieces for at in range(1, len(parts), 2)]
    for parts, at in random.sample(places, min(count, len(places))):
        parts[at] = next(word for word in random.sample(words, 2) if word != parts[at].lower())
    return ["".join(parts) for parts in pieces]
