from collections import Counter

import pytest
from reference_passes import rows_of, starts_of

from samplercheck.reference import FragmentedRandomSampler


def starts(chunk_size, masks, **options):
    sampler = FragmentedRandomSampler(
        chunk_size, 100, 100, masks=masks, num_samples=10_000 * chunk_size, rng=0, **options
    )
    return Counter(starts_of(sampler.sample(50)))


@pytest.mark.parametrize(
    ("masks", "legal"),
    [
        ([slice(20, 30), slice(0, 3)], {0, *range(20, 28)}),
        ([slice(0, 3), slice(5, 9), slice(40, 43)], {0, 5, 6, 40}),
    ],
    ids=["long ranges", "short ranges"],
)
def test_every_legal_start_is_equally_likely(masks, legal):
    drawn = starts(3, masks)
    assert drawn == pytest.approx(dict.fromkeys(legal, 10_000 / len(legal)), rel=0.15)


def test_adjacent_ranges_merge():
    assert set(starts(3, [slice(2, 4), slice(0, 2)])) == {0, 1}


def test_the_mask_clips_the_ranges():
    assert set(starts(3, [slice(0, 10), slice(20, 30)], mask=slice(6, 24))) == {6, 7, 20, 21}


@pytest.mark.parametrize(("drop_last", "n_rows", "n_batches"), [(False, 11, 6), (True, 10, 5)])
def test_a_pass_has_num_samples_rows(drop_last, n_rows, n_batches):
    sampler = FragmentedRandomSampler(3, 2, 2, masks=[slice(0, 5)], num_samples=11, drop_last=drop_last)
    assert len(rows_of(sampler.sample(5))) == n_rows
    assert sampler.n_batches(5) == n_batches
