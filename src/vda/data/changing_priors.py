"""VQA-CP's re-split (Agrawal et al., 2018), rebuilt from its description."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

TEST_SHARE = 1 / 3

Group = tuple[str, str]  # a question type and an answer
Members = dict[Group, list[int]]


def changing_priors(groups: Sequence[Group], seed: int, crossover: float) -> np.ndarray:
    """Which questions go to the test split, given each one's (question type, answer).

    Whole groups go to test in a seeded order. After each, the group that covers most of the words
    which only test has so far goes to train. Last, a share `crossover` of each group swaps splits.
    """
    random = np.random.default_rng(seed)
    rows_of = _shuffled_groups(groups, random)
    keys = list(rows_of)
    concepts = [set(" ".join(key).split()) for key in keys]
    holders = defaultdict(list)
    for number, words in enumerate(concepts):
        for word in words:
            holders[word].append(number)

    in_test = np.zeros(len(groups), bool)
    free = np.ones(len(keys), bool)
    covers = np.zeros(len(keys), np.int64)  # how many of the uncovered words each group has
    trained: set[str] = set()
    uncovered: set[str] = set()
    tested = 0
    for number, key in enumerate(keys):
        if tested >= TEST_SHARE * len(groups):
            break
        if not free[number]:
            continue
        free[number] = False
        in_test[rows_of[key]] = True
        tested += len(rows_of[key])
        for word in concepts[number] - trained - uncovered:
            uncovered.add(word)
            covers[holders[word]] += 1
        best = int((covers * free).argmax())
        if free[best] and covers[best]:
            free[best] = False
            trained |= concepts[best]
            for word in concepts[best] & uncovered:
                uncovered.remove(word)
                covers[holders[word]] -= 1

    for rows in rows_of.values():
        in_test[random.permutation(rows)[: round(crossover * len(rows))]] ^= True
    return in_test


def shifted_priors(
    groups: Sequence[Group], share: float, seed: int, crossover: float
) -> np.ndarray:
    """Which questions of one CP split become a validation set, with priors of its own.

    Whole groups go in a seeded order, if they fit into `share`, so no answer to a type is in both.
    A group stays if it is so small that it may be the crossover of one that was trained on.
    """
    rows_of = _shuffled_groups(groups, np.random.default_rng([seed, 1]))
    room, shifted = share * len(groups), np.zeros(len(groups), bool)
    for rows in rows_of.values():
        if crossover * len(groups) / 2 < len(rows) <= room:
            shifted[rows], room = True, room - len(rows)
    return shifted


def _shuffled_groups(groups: Sequence[Group], random: np.random.Generator) -> Members:
    rows_of = defaultdict(list)
    for row, group in enumerate(groups):
        rows_of[group].append(row)
    keys = sorted(rows_of)
    return {keys[n]: rows_of[keys[n]] for n in random.permutation(len(keys))}
