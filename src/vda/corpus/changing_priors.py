"""VQA-CP's re-split (Agrawal et al., 2018), rebuilt from its description."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

TEST_SHARE = 1 / 3

Group = tuple[str, str]  # a question type and an answer
Members = dict[Group, list[int]]


def changing_priors(groups: Sequence[Group], seed: int, crossover: float) -> np.ndarray:
    """Which questions go to the test side, given each one's (question type, answer).

    Whole groups go to test in a seeded order. After each, the group that covers most of the words
    which only test has so far goes to train. Last, a share `crossover` of each group changes sides.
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

    return _crossed(in_test, rows_of, crossover, random)


def shifted_priors(
    groups: Sequence[Group], share: float, seed: int, crossover: float
) -> np.ndarray:
    """Which questions of a training side become a validation set with changed priors of its own.

    Whole groups go in a seeded order, if they fit into `share`. A type's largest group stays, since
    it is the prior, and so does a group so small that the crossover may have left it behind.
    """
    random = np.random.default_rng([seed, 1])
    rows_of, largest = _shuffled_groups(groups, random), Counter[str]()
    for (kind, _), rows in rows_of.items():
        largest[kind] = max(largest[kind], len(rows))
    room, taken = share * len(groups), {}
    for key, rows in rows_of.items():
        if 2 * crossover * largest[key[0]] < len(rows) < min(largest[key[0]], room):
            taken[key], room = rows, room - len(rows)
    shifted = np.zeros(len(groups), bool)
    shifted[[row for rows in taken.values() for row in rows]] = True
    return _crossed(shifted, taken, crossover, random)


def _shuffled_groups(groups: Sequence[Group], random: np.random.Generator) -> Members:
    rows_of = defaultdict(list)
    for row, group in enumerate(groups):
        rows_of[group].append(row)
    keys = sorted(rows_of)
    return {keys[n]: rows_of[keys[n]] for n in random.permutation(len(keys))}


def _crossed(
    side: np.ndarray, rows_of: Members, crossover: float, random: np.random.Generator
) -> np.ndarray:
    for rows in rows_of.values():
        side[random.permutation(rows)[: round(crossover * len(rows))]] ^= True
    return side
