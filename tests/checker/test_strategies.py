from itertools import groupby, pairwise

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from samplercheck.invariants import strategies

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@seeded
@given(st.data(), strategies.sizes(300), st.integers(1, 5))
def test_inputs_fit_their_size(data, n, min_run):
    labels = data.draw(strategies.labels(n, min_run=min_run))
    assert 1 <= len(labels) == n <= 300
    assert min(len(list(run)) for _, run in groupby(labels)) >= min(n, min_run)
    weights = data.draw(strategies.weights(n))
    assert len(weights) == n
    assert min(weights) >= 0 < max(weights)
    assert range(n)[data.draw(strategies.mask(n))]
    masks = sorted(data.draw(strategies.masks(n)))
    assert all(0 <= each.start < each.stop <= n for each in masks)
    assert all(one.stop <= other.start for one, other in pairwise(masks))
    rank, world_size = data.draw(strategies.ranks(5))
    assert 0 <= rank < world_size <= 5


def test_awkward_inputs_are_reached():
    assert find(strategies.weights(3), lambda weights: 0 in weights, settings=seeded).count(0) == 1
    unused = find(strategies.labels(4), lambda labels: 0 in labels and 2 in labels, settings=seeded)
    assert set(unused) == {0, 2}


def test_a_size_below_one_is_refused():
    with pytest.raises(ValueError, match="n must be at least 1, got 0"):
        strategies.labels(0)
