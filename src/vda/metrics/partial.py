"""Means and paired differences of scores that some examples lack, as NaN."""

from collections.abc import Sequence

import numpy as np

from vda.metrics.intervals import Interval, Sample, estimate, score_interval

UNKNOWN = Interval(np.nan, np.nan, np.nan)


def present(values: Sequence[np.ndarray], clusters: np.ndarray) -> list[Sample]:
    """A sample for each seed that has some values: (seeds, N), (N,)."""
    samples = (Sample(row, clusters).where(~np.isnan(row)) for row in values)
    return [sample for sample in samples if len(sample.values)]


def mean_of(values: Sequence[np.ndarray], clusters: np.ndarray) -> Interval:
    """The mean of percentages, with its confidence interval."""
    return score_interval(samples) if (samples := present(values, clusters)) else UNKNOWN


def change_of(differences: Sequence[np.ndarray], clusters: np.ndarray) -> Interval:
    """The mean difference, with its interval. A single cluster shows no spread, so it gets none."""
    if not (samples := present(differences, clusters)):
        return UNKNOWN
    found = estimate(samples).interval
    if len(np.unique(samples[0].clusters)) < 2:
        return UNKNOWN._replace(effect=found.effect)
    return Interval(found.effect, max(-100, found.low), min(100, found.high))


def count_of(values: Sequence[np.ndarray]) -> int:
    """The number of examples that have a value, averaged over the seeds."""
    return round(float(np.mean([(~np.isnan(row)).sum() for row in values])))
