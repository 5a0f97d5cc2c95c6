"""The shuffle of large datasets, which the gate's small cases never reach."""

from itertools import islice

import numpy as np
import pytest
from scipy.stats import chisquare

from samplercheck.reference import ElasticSampler

BINS = 16
SIZES = [8193, 2**16, 1_000_003, 10**7, 2**32 + 1, 10**12, 2**63 - 1]


def head(n, count, ranks=1, seed=0, epoch=0):
    sampler = ElasticSampler(range(n), ranks, 0, seed=seed)
    sampler.set_epoch(epoch)
    return np.fromiter(islice(sampler, count), np.int64)


def views(values, n):
    """The highest, middle and lowest digits, since a weak round can leave any of them unmixed."""
    return [values // -(-n // BINS), (values >> n.bit_length() // 2) % BINS, values % BINS]


def least_p(left, right):
    """Of the tests that a view of one is independent of a view of the other."""
    found = []
    for one in left:
        for other in right:
            table = np.bincount(one * BINS + other, minlength=BINS**2).reshape(BINS, BINS)
            expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
            found.append(chisquare(table.ravel(), expected.ravel(), ddof=2 * (BINS - 1)).pvalue)
    return np.min(found)


# Ranks that are a power of two see positions that differ only in their high bits.
@pytest.mark.parametrize(
    ("n", "ranks"), [*((n, 1) for n in SIZES), (10**7, 8), (10**8, 2**13), (10**12, 2**20)]
)
def test_an_index_tells_nothing_of_its_position_its_neighbours_or_the_next_order(n, ranks):
    indices = head(n, 60_000, ranks)
    assert len(set(indices.tolist())) == len(indices)
    assert 0 <= indices.min() <= indices.max() < n
    own = views(indices, n)
    assert least_p(views(np.arange(len(indices)), len(indices)), own) > 1e-6
    for lag in (1, 2, 64, 4096):
        assert least_p([each[lag:] for each in own], [each[:-lag] for each in own]) > 1e-6
    for other in ({"seed": 1}, {"epoch": 1}):
        assert least_p(own, views(head(n, 60_000, ranks, **other), n)) > 1e-6


@pytest.mark.parametrize("n", SIZES[2:])
def test_the_start_of_an_epoch_is_spread_over_the_whole_dataset(n):
    highest, _, lowest = views(head(n, 20_000), n)
    assert all(chisquare(np.bincount(each, minlength=BINS)).pvalue > 1e-6 for each in (highest, lowest))


def test_neighbours_are_as_seldom_close_as_by_chance():
    n = 1_000_003
    gaps = np.abs(np.diff(head(n, n)))
    for within in (1, 30, 1000):
        expected = 2 * within
        assert abs((gaps <= within).sum() - expected) < 5 * expected**0.5


@pytest.mark.parametrize("n", [8193, 10**12])
def test_over_the_epochs_a_position_holds_any_index(n):
    sampler, firsts = ElasticSampler(range(n), n, 0), []
    for epoch in range(1600):
        sampler.set_epoch(epoch)
        firsts += sampler
    highest, _, lowest = views(np.array(firsts), n)
    assert all(chisquare(np.bincount(each, minlength=BINS)).pvalue > 1e-6 for each in (highest, lowest))


def test_every_order_of_a_small_dataset_is_equally_likely():
    orders = [list(ElasticSampler(range(4), 1, 0, seed=seed)) for seed in range(2400)]
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert chisquare(counts).pvalue > 1e-6
