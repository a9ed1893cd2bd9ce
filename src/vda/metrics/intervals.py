"""Confidence intervals for a mean over seeds and examples. See docs/explanation/claims.md."""

from collections.abc import Sequence
from math import cbrt, hypot
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import norm, t

LEVEL = 0.95
FEWEST_DIFFERING = 6  # clusters; with fewer, even winning on all has a chance above 5%


class Interval(NamedTuple):
    effect: float
    low: float
    high: float


class Sample(NamedTuple):
    """One seed's score on each example. Another seed may have other examples."""

    values: np.ndarray  # (N,)
    clusters: np.ndarray  # (N,), equal for examples that may be correlated, in every seed
    weights: np.ndarray | None = None  # (N,)

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights))

    def where(self, kept: np.ndarray) -> "Sample":
        weights = None if self.weights is None else self.weights[kept]
        return Sample(self.values[kept], self.clusters[kept], weights)

    def minus(self, other: Self) -> Self:
        """The paired differences from another model's values on the same examples."""
        return self._replace(values=self.values - other.values)


class Estimate(NamedTuple):
    effect: float
    error_of_seeds: float  # the two parts of the standard error
    error_of_examples: float
    freedom: float  # Satterthwaite's degrees of freedom
    skew: float  # of the mean, from that of the seeds

    @property
    def error(self) -> float:
        return hypot(self.error_of_seeds, self.error_of_examples)

    @property
    def interval(self) -> Interval:
        """Student's t interval, widened towards the seeds' long tail by Hall's (1992) method."""

        def inverse_hall_transform(x: float) -> float:
            root = cbrt(1 + self.skew * (x - self.skew / 6))
            return 3 * (x - self.skew / 6) / (root**2 + root + 1)

        q = float(t.ppf((1 + LEVEL) / 2, self.freedom))
        below, above = max(q, inverse_hall_transform(q)), max(q, -inverse_hall_transform(-q))
        return Interval(
            self.effect, self.effect - below * self.error, self.effect + above * self.error
        )

    @property
    def p(self) -> float:
        """The two-sided p-value for no effect; below 0.05 exactly if the interval excludes 0."""
        if not self.error:
            return float(self.effect == 0)
        x, a = self.effect / self.error, self.skew
        halls = x + a * x**2 / 3 + a**2 * x**3 / 27 + a / 6
        return float(2 * t.sf(min(abs(x), abs(halls)), self.freedom))


def estimate(samples: Sequence[Sample], planned: int | None = None) -> Estimate:
    """The mean over seeds, with the variance between seeds plus that between clusters.

    Noise that belongs to neither counts in both, so the variance errs on the large side. With one
    seed it covers the examples alone. With `planned`, it is what so many seeds would give.
    """
    means, shares, residuals = _by_cluster(samples)
    seeds, planned = len(samples), planned or len(samples)
    of_seeds = of_clusters = third_moment = 0.0
    if len(shares) > 1:
        # The jackknife: a large cluster pulls the mean towards itself, which hides its residual.
        residuals = residuals / (1 - shares) * np.sqrt(1 - 1 / len(shares))
        of_clusters = float(np.square(residuals.mean(axis=0)).sum())
        if planned != seeds:  # the noise within it falls with more seeds
            noise = residuals.var(axis=0, ddof=1).sum() / seeds
            of_clusters -= min(noise, of_clusters) * (1 - seeds / planned)
    if seeds > 1:
        of_seeds = float(means.var(ddof=1)) / planned
    if seeds > 2:
        third_moment = ((means - means.mean()) ** 3).sum() * seeds / (seeds - 1) / (seeds - 2)
    if not (variance := of_seeds + of_clusters):
        return Estimate(float(means.mean()), 0, 0, 1, 0)
    clusters = 1 / np.square(shares).sum()  # Kish's count, which is lower if their sizes differ
    spread = of_seeds**2 / max(1, planned - 1) + of_clusters**2 / max(1, clusters - 1)
    skew = float(third_moment / planned**2 / variance**1.5)
    freedom = float(variance**2 / spread)
    return Estimate(float(means.mean()), of_seeds**0.5, of_clusters**0.5, freedom, skew)


def _by_cluster(samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each seed's mean (S,), each cluster's share of the weight (G,), and its residuals (S, G)."""
    names = np.unique(np.concatenate([sample.clusters for sample in samples]))
    shares, residuals = np.zeros((2, len(samples), len(names)))
    for n, sample in enumerate(samples):
        cluster = names.searchsorted(sample.clusters)
        weights = np.ones(len(cluster)) if sample.weights is None else sample.weights
        weights = weights / weights.sum()
        shares[n] = np.bincount(cluster, weights, len(names))
        residuals[n] = np.bincount(cluster, weights * (sample.values - sample.mean), len(names))
    return np.array([sample.mean for sample in samples]), shares.mean(axis=0), residuals


def of_seeds(values: np.ndarray, clusters: np.ndarray) -> list[Sample]:
    """A sample for each seed, where all seeds have the same examples: (seeds, N), (N,)."""
    return [Sample(row, clusters) for row in values]


def paired(ours: Sequence[Sample], others: Sequence[Sample]) -> list[Sample]:
    return [one.minus(other) for one, other in zip(ours, others, strict=True)]


def is_within_noise(differences: Sequence[Sample]) -> bool:
    differing = {cluster for one in differences for cluster in one.clusters[one.values != 0]}
    if len(differing) < FEWEST_DIFFERING:
        return True
    interval = estimate(differences).interval
    return interval.low <= 0 <= interval.high


def score_interval(samples: Sequence[Sample]) -> Interval:
    """The confidence interval of a mean of percentages, which stays within 0 and 100.

    Each end is Wilson's, for as many independent examples as the variance shows. So three right
    answers out of three do not claim certainty.
    """
    mean, low, high = (value / 100 for value in estimate(samples).interval)
    spread = mean * (1 - mean)

    def end(margin: float, side: int) -> float:
        if min(spread, margin) > 1e-9:
            k = margin**2 / spread  # z² / n
        else:
            k = norm.ppf((1 + LEVEL) / 2) ** 2 / len(np.unique(samples[0].clusters))
        found = (mean + k / 2 + side * max(0, k * spread + k**2 / 4) ** 0.5) / (1 + k)
        return 100 * min(1, max(0, found))

    return Interval(100 * mean, end(mean - low, -1), end(high - mean, 1))
