"""Candidate answers for dialogs that have none, by VisDial's recipe.

The true answer, the answers to the 50 most similar questions, the 30 most common answers, and
random ones up to 100: distinct, and shuffled. Similarity is TF-IDF cosine, not VisDial's GloVe.

The similar and the random answers come from the other dialogs of the same file. So the wrong
answers are about as new, rare and long as official ones, and a dialog's earlier answers have no
advantage. Wrong answers from the training set would give away every true answer that is new.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from vda.datasets.visdial import DialogFile, Round
from vda.datasets.words import LETTERS
from vda.progress import track

CANDIDATES, SIMILAR, POPULAR = 100, 50, 30
POOL = 20_000  # similar questions come from samples of this many, so the time grows linearly
CHUNK = 256


def with_candidates(file: DialogFile, train: DialogFile, seed: int) -> DialogFile:
    """Give each round of `file` its candidates. If it has too few answers, `train` adds more."""
    rounds = [turn for dialog in file.dialogs for turn in dialog.rounds]
    bare = np.flatnonzero([turn.options is None for turn in rounds])
    if not len(bare):
        return file
    random = np.random.default_rng(seed)
    trained = Counter(turn.answer for dialog in train.dialogs for turn in dialog.rounds)
    answers = sorted({turn.answer for turn in rounds}.union(trained, file.answers))
    number = {text: n for n, text in enumerate(answers)}
    renumber = np.array([number[text] for text in file.answers], np.int32)
    popular = [number[text] for text, _ in trained.most_common(POPULAR)]
    spare = np.array([number[text] for text in trained])
    [size] = file.option_counts or {min(CANDIDATES, len(answers))}

    said = np.array([number[turn.answer] for turn in rounds])
    owner = np.repeat(np.arange(len(file.dialogs)), [len(d.rounds) for d in file.dialogs])
    nearest = _nearest([turn.question for turn in rounds], bare, owner, random)
    similar = zip(bare.tolist(), nearest, strict=True)

    def offered(row: int, near: np.ndarray) -> Iterator[list[int]]:
        """Groups of candidate answers, in the order in which they are taken."""
        yield [said[row], *said[near[owner[near] != owner[row]]].tolist(), *popular]
        others = random.choice(len(said), min(len(said), 4 * size), replace=False)
        yield said[others[owner[others] != owner[row]]].tolist()
        for source in spare, np.arange(len(answers)):
            yield random.choice(source, min(size, len(source)), replace=False).tolist()

    def complete(turn: Round) -> Round:
        if turn.options is not None:
            return turn._replace(options=renumber[turn.options])
        distinct: dict[int, None] = {}
        for more in offered(*next(similar)):
            if len(distinct := distinct | dict.fromkeys(more)) >= size:
                break
        order = random.permutation(size)
        options = np.resize(np.array([*distinct], np.int32), size)[order]
        return turn._replace(options=options, gt_index=int(order.argmin()))

    dialogs = [
        dialog._replace(rounds=[complete(turn) for turn in dialog.rounds])
        for dialog in track(file.dialogs, "build candidates", len(file.dialogs))
    ]
    return file._replace(answers=answers, dialogs=dialogs)


def _nearest(
    questions: list[str], asked: np.ndarray, owner: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """For each question in `asked`, the rows of up to SIMILAR similar ones, other dialogs first.

    Each chunk has a sample of its own. With one for all, a common question would always have the
    same wrong answers, and models would learn those by heart.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(token_pattern=f"{LETTERS}|^", dtype=np.float32)
    known, k = vectorizer.fit_transform(questions), min(SIMILAR, len(questions))
    for rows in np.split(asked, range(CHUNK, len(asked), CHUNK)):
        sample = random.choice(len(questions), min(POOL, len(questions)), replace=False)
        distance = np.ascontiguousarray(-(known[sample] @ known[rows].T.toarray()).T)
        distance[owner[rows, None] == owner[sample]] = np.inf
        yield from sample[distance.argpartition(k - 1, axis=1)[:, :k]]
