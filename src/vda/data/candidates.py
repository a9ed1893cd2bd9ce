"""Candidate answers for dialogs that have none, by VisDial's recipe.

The true answer, the answers to the 50 most similar questions, the 30 most common answers, and
random ones up to 100: distinct, and shuffled. Similarity is TF-IDF cosine, not VisDial's GloVe.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from vda.datasets.visdial import DialogFile, Round
from vda.datasets.words import LETTERS
from vda.progress import track

CANDIDATES, SIMILAR, POPULAR = 100, 50, 30
POOL = 20_000  # similar questions come from samples of this many, so the time grows linearly
CHUNK = 256


def with_candidates(file: DialogFile, sources: Sequence[DialogFile], seed: int) -> DialogFile:
    """Give every round of `file` its options, drawn from the rounds of `sources`."""
    bare = [turn for dialog in file.dialogs for turn in dialog.rounds if turn.options is None]
    if not bare:
        return file
    random = np.random.default_rng(seed)
    pool = [turn for source in sources for dialog in source.dialogs for turn in dialog.rounds]
    answers = sorted({turn.answer for turn in chain(pool, bare)}.union(file.answers))
    number = {text: n for n, text in enumerate(answers)}
    renumber = np.array([number[text] for text in file.answers], np.int32)
    pool_answers = np.array([number[turn.answer] for turn in pool])
    popular = (-np.bincount(pool_answers)).argsort(kind="stable")[:POPULAR].tolist()
    [size] = file.option_counts or {min(CANDIDATES, len(answers))}

    nearest = _nearest([turn.question for turn in bare], [turn.question for turn in pool], random)
    similar = iter(pool_answers[nearest])  # in the order of `bare`

    def complete(turn: Round) -> Round:
        if turn.options is not None:
            return turn._replace(options=renumber[turn.options])
        fillers = random.choice(len(answers), min(size, len(answers)), replace=False).tolist()
        wanted = [number[turn.answer], *next(similar).tolist(), *popular]
        distinct = list(dict.fromkeys(wanted + fillers))
        order = random.permutation(size)
        options = np.resize(np.array(distinct, np.int32), size)[order]
        return turn._replace(options=options, gt_index=int(order.argmin()))

    dialogs = [
        dialog._replace(rounds=[complete(turn) for turn in dialog.rounds])
        for dialog in track(file.dialogs, "build candidates", len(file.dialogs))
    ]
    return file._replace(answers=answers, dialogs=dialogs)


def _nearest(questions: list[str], pool: list[str], random: np.random.Generator) -> np.ndarray:
    """For each question, similar ones of the pool: (len(questions), SIMILAR).

    Each chunk has a sample of its own. With one for all, a common question would always have the
    same wrong answers, and models would learn those by heart.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(token_pattern=f"{LETTERS}|^", dtype=np.float32)
    known = vectorizer.fit_transform(pool)
    asked, k = vectorizer.transform(questions), min(SIMILAR, len(pool))
    found = []
    starts = range(0, len(questions), CHUNK)
    for start in track(starts, "find similar questions", len(starts)):
        sample = random.choice(len(pool), min(POOL, len(pool)), replace=False)
        similarity = known[sample] @ asked[start : start + CHUNK].T.toarray()
        distance = np.ascontiguousarray(-similarity.T)
        found.append(sample[distance.argpartition(k - 1, axis=1)[:, :k]])
    return np.concatenate(found)
