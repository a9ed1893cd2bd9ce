"""The noisy-history test."""

import re
from dataclasses import replace
from random import Random

import numpy as np
from tokenizers import Tokenizer

from vda.corpus.dialogs import Dialogs
from vda.corpus.tokenizer import WORD, encode
from vda.errors import InputError


def corrupt_history(
    dialogs: Dialogs, tokenizer: Tokenizer, *, seed: int, max_rounds: int, max_words: int
) -> Dialogs:
    """In 1 to `max_rounds` turns of each dialog, replace 1 to `max_words` words by training words.

    Only the copies that later rounds read are changed, so never a dialog's last turn.
    """
    words = sorted(word for word in tokenizer.get_vocab() if re.fullmatch(WORD, word))
    if len(words) < 2:
        raise InputError(
            "Noise needs two training words. Lower text.min_word_count in params.yaml."
        )
    turns = dialogs.turns.copy()
    rewritten: list[str] = []
    for d, rounds in enumerate(dialogs.asked.sum(axis=1)):
        random = Random(f"{seed} {dialogs.seed[d]}")
        earlier = [[dialogs.texts[row] for row in turn] for turn in turns[d, : rounds - 1]]
        worded = [r for r, turn in enumerate(earlier) if re.search(WORD, " ".join(turn))]
        for r in random.sample(worded, min(len(worded), random.randint(1, max_rounds))):
            noisy = _replace_words(earlier[r], random.randint(1, max_words), words, random)
            for part, text in enumerate(noisy):
                if text != earlier[r][part]:
                    turns[d, r, part] = len(dialogs.texts) + len(rewritten)
                    rewritten.append(text)
    tokens = np.concatenate([dialogs.tokens, encode(tokenizer, rewritten)])
    return replace(dialogs, texts=dialogs.texts + rewritten, tokens=tokens, turns=turns)


def history_differs(clean: Dialogs, noisy: Dialogs) -> np.ndarray:
    """(N, R): the rounds that come after a changed turn."""
    changed = (clean.turns != noisy.turns).any(axis=-1)
    return (changed.cumsum(axis=1) - changed > 0) & clean.asked


def _replace_words(texts: list[str], count: int, words: list[str], random: Random) -> list[str]:
    pieces = [re.split(f"({WORD})", text) for text in texts]  # the odd pieces are words
    places = [(parts, at) for parts in pieces for at in range(1, len(parts), 2)]
    for parts, at in random.sample(places, min(count, len(places))):
        parts[at] = next(word for word in random.sample(words, 2) if word != parts[at].lower())
    return ["".join(parts) for parts in pieces]
