"""The intervals over seeds and examples."""

import numpy as np
import pytest
from scipy import stats

from vda.metrics.intervals import Sample, estimate, of_seeds

# As on the test side of the scenes' CP split: a few large groups, and the crossover of the others.
GROUPS = [140, 130, 110, 60, 50, 40, 20, 15, 10, 8, 5] + [2] * 25


def interval(values, clusters, planned=None):
    return estimate(of_seeds(values, clusters), planned).interval


def test_with_one_source_of_variance_and_no_skew_the_interval_is_students():
    values = 1 + np.array([-2.5, -1, -0.3, 0, 0.3, 1, 2.5])
    test = stats.ttest_1samp(values, 0)
    over_seeds, copies = values[:, None].repeat(9, 1), values.repeat(5)[None]
    for samples in (
        of_seeds(values[None], np.arange(7)),
        of_seeds(over_seeds, np.arange(9)),
        of_seeds(copies, np.arange(7).repeat(5)),  # which add no knowledge
    ):
        assert estimate(samples).interval[1:] == pytest.approx(tuple(test.confidence_interval()))
        assert estimate(samples).p == pytest.approx(test.pvalue)


def test_a_weight_counts_as_copies_and_each_seed_may_have_its_own_examples():
    values, clusters, weights = np.array([1.0, 5, 2]), np.arange(3), np.array([3, 1, 2])
    copies = Sample(values.repeat(weights), clusters.repeat(weights))
    assert estimate([Sample(values, clusters, weights)]) == pytest.approx(estimate([copies]))
    found = estimate(
        [Sample(np.ones(2), np.array([*"ab"])), Sample(np.full(5, 3), np.array([*"bcdef"]))]
    )
    assert found[:3] == pytest.approx((2, 1, 0))


def test_skewed_seeds_widen_their_long_side_and_the_p_value_agrees():
    values = np.array([0.1, 0.2, 0.3, 0.5, 2.0])
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    found = interval(values[:, None], np.zeros(1))
    assert found.low == pytest.approx(low)
    assert found.high > high + 0.5
    for end in found[1:]:
        assert estimate(of_seeds(values[:, None] - end, np.zeros(1))).p == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("seeds", "of_a_seed", "sizes", "of_a_cluster", "least"),
    [
        (3, stats.norm(0, 0.5), [10] * 20, 1, 0.93),
        (5, stats.norm(0, 0.5), [10] * 20, 1, 0.93),
        (10, stats.expon(-1), [10] * 40, 0.2, 0.93),
        (5, stats.expon(-1), [10] * 40, 0.2, 0.92),
        (10, stats.norm(0, 0.1), GROUPS, 1, 0.93),
        (5, stats.expon(-1), GROUPS, 1, 0.93),
    ],
)
def test_the_interval_covers_the_truth(seeds, of_a_seed, sizes, of_a_cluster, least):
    random, clusters, covered = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes), []
    for of_each in of_a_seed.rvs((3000, seeds, 1), random_state=random):
        shared = of_each + of_a_cluster * random.normal(size=len(sizes))[clusters]
        found = interval(shared + random.normal(size=(seeds, len(clusters))), clusters)
        covered.append(found.low < 0 < found.high)
    assert least <= np.mean(covered) < 0.98


def test_the_interval_that_is_planned_is_the_one_that_more_seeds_give():
    random, clusters = np.random.default_rng(0), np.arange(400) // 4

    def margin(seeds, planned=None):
        found = []
        for _ in range(200):
            shared = 0.3 * random.normal(size=(seeds, 1)) + random.normal(size=100)[clusters]
            found.append(interval(shared + 3 * random.normal(size=(seeds, 400)), clusters, planned))
        return np.mean([one.high - one.effect for one in found])

    assert margin(4, planned=30) == pytest.approx(margin(30), rel=0.05)
    assert margin(4) > 1.8 * margin(30)
