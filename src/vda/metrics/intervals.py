"""A confidence interval for a paired difference, over seeds and examples together."""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm, t

LEVEL = 0.95


class Interval(NamedTuple):
    effect: float
    low: float
    high: float


def paired_interval(
    differences: np.ndarray, clusters: np.ndarray, planned: int | None = None
) -> Interval:
    """`differences` is (seeds, examples). Examples with one value in `clusters` may be correlated.

    The variance of the mean is that between seeds plus that between clusters. Noise that belongs to
    neither counts in both, so the interval errs on the wide side. Its degrees of freedom are
    Satterthwaite's. With one seed it covers the examples alone.

    With `planned`, it is the interval that so many seeds would give, at the same effect.
    """
    effect, (seeds, examples) = float(differences.mean()), differences.shape
    _, cluster = np.unique(clusters, return_inverse=True)
    count, mean, planned = int(cluster.max()) + 1, differences.mean(axis=0), planned or seeds

    def between_clusters(values: np.ndarray) -> float:
        totals = np.bincount(cluster, values - values.mean())
        return count / (count - 1) * np.square(totals).sum() / examples**2

    parts = []  # a variance, and its degrees of freedom
    if count > 1:
        of_clusters = between_clusters(mean)
        if planned != seeds:  # the noise within it falls with more seeds
            noise = sum(map(between_clusters, differences - mean)) / (seeds - 1) / seeds
            of_clusters -= min(noise, of_clusters) * (1 - seeds / planned)
        parts.append((of_clusters, count - 1))
    if seeds > 1:
        parts.append((differences.mean(axis=1).var(ddof=1) / planned, planned - 1))
    if not (variance := sum(part for part, _ in parts)):
        return Interval(effect, effect, effect)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    margin = float(t.ppf((1 + LEVEL) / 2, freedom) * variance**0.5)
    return Interval(effect, effect - margin, effect + margin)


def score_interval(scores: np.ndarray, clusters: np.ndarray) -> Interval:
    """Of the mean of percentages, (seeds, examples), which stays within 0 and 100.

    It is Wilson's, for as many independent examples as the variance shows. So three right answers
    out of three do not claim certainty.
    """
    mean, _, high = paired_interval(scores / 100, clusters)
    spread, margin = mean * (1 - mean), high - mean
    if min(spread, margin) > 1e-9:
        k = margin**2 / spread  # z² / n
    else:
        k = norm.ppf((1 + LEVEL) / 2) ** 2 / len(np.unique(clusters))
    centre, half = (mean + k / 2) / (1 + k), max(0, k * spread + k**2 / 4) ** 0.5 / (1 + k)
    return Interval(100 * mean, 100 * max(0, centre - half), 100 * min(1, centre + half))


def verdict(interval: Interval, seeds: int) -> str:
    """Of the claim that the effect is above 0. One seed cannot show how far seeds differ."""
    if seeds < 2 or not (interval.low > 0 or interval.high < 0):
        return "undecided"
    return "supported" if interval.low > 0 else "contradicted"
