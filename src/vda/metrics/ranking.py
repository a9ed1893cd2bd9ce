"""VisDial's ranking metrics. N counts rounds, and C candidates."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np


def tie_breakers(texts: Iterable[str]) -> np.ndarray:
    """An arbitrary, fixed order of texts.

    Position must not break ties: in the official files it gives the answer away.
    """
    hashes = (blake2b(text.encode(errors="replace"), digest_size=7).digest() for text in texts)
    return np.array([int.from_bytes(digest) for digest in hashes], np.int64)


def ranks_from_scores(scores: np.ndarray, tie_breaker: np.ndarray) -> np.ndarray:
    """The rank of each candidate, with 1 the best: (N, C), (N, C) -> (N, C)."""
    return np.lexsort((tie_breaker, -scores), axis=-1).argsort(axis=-1) + 1


def rank_of(target: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The rank of each round's true answer: (...), (..., C) -> (...)."""
    return np.take_along_axis(ranks, target[..., None], axis=-1)[..., 0]


def by_round(true_ranks: np.ndarray) -> dict[str, np.ndarray]:
    """The reciprocal rank and the recall in percent, and the rank itself: each (N,)."""
    return {
        "mrr": 100 / true_ranks,
        **{f"r{k}": 100 * (true_ranks <= k) for k in (1, 5, 10)},
        "mean_rank": true_ranks,
    }


def retrieval(true_ranks: np.ndarray) -> dict[str, float | None]:
    """MRR and recall in percent, and the mean rank, from the true answers' ranks (N,)."""
    return {name: float(v.mean()) if len(v) else None for name, v in by_round(true_ranks).items()}


def ndcg(ranks: np.ndarray, relevance: np.ndarray) -> float | None:
    """NDCG in percent over the top K, where K counts a round's relevant candidates.

    Both arguments are (N, C). A round with no relevant candidate has no NDCG, and is left out.
    """
    k = (relevance > 0).sum(axis=-1, keepdims=True)
    if not k.any():
        return None
    gain = (relevance * (ranks <= k) / np.log2(ranks + 1)).sum(axis=-1)
    best_first = -np.sort(-relevance, axis=-1)
    ideal = (best_first / np.log2(np.arange(ranks.shape[-1]) + 2)).sum(axis=-1)
    return float(100 * (gain[ideal > 0] / ideal[ideal > 0]).mean())
