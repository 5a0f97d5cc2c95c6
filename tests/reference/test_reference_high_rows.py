"""Tables are kept in 32 bits where they fit. No row may wrap where they do not."""

from itertools import islice

import pytest
from reference_passes import rows_of, shard, starts_of

from samplercheck.reference import FragmentedRandomSampler, IndexBatches, RandomSampler, SequentialSampler

N_OBS = 2**62
high = pytest.mark.parametrize("start", [2**31 - 10, 2**32 - 22, 2**32 - 21, 2**32 - 10, 2**40, 2**61 + 1])
chunks = pytest.mark.parametrize("chunk", [1, 4])


@high
@chunks
@pytest.mark.parametrize("kind", [SequentialSampler, RandomSampler])
def test_a_high_mask(kind, chunk, start):
    sampler, expected = kind(chunk, 2, 2, mask=slice(start, start + 21)), list(range(start, start + 21))
    shards = [shard(sampler, rank, 2, enforce_equal_batches=False) for rank in (0, 1)]
    assert sorted(rows_of(sampler.sample(N_OBS))) == expected
    assert sorted(row for batch in IndexBatches(sampler, N_OBS) for row in batch) == expected
    assert sorted(row for each in shards for row in rows_of(each.sample(N_OBS))) == expected


@high
@chunks
def test_draws_under_a_high_mask(chunk, start):
    options = {"num_samples": 2000, "mask": slice(start, start + 21), "rng": 0}
    for sampler in (
        RandomSampler(chunk, 100, 100, replacement=True, **options),
        FragmentedRandomSampler(chunk, 100, 100, masks=[slice(0, 9), slice(10, start + 21)], **options),
    ):
        assert set(rows_of(sampler.sample(N_OBS))) == set(range(start, start + 21))


@high
@pytest.mark.parametrize("length", [4, 21])
def test_high_ranges(start, length):
    masks = [slice(0, 4), slice(start, start + length)]
    sampler = FragmentedRandomSampler(4, 100, 100, masks=masks, num_samples=2000, rng=0)
    assert set(rows_of(sampler.sample(N_OBS))) == {*range(4), *range(start, start + length)}


def test_a_shuffle_of_more_than_2_to_the_32_rows():
    starts = starts_of(islice(RandomSampler(2**16, 1, 2**16, rng=0).sample(2**34), 60))
    assert len(set(starts)) == 60
    assert {start // 2**32 for start in starts} == {0, 1, 2, 3}
