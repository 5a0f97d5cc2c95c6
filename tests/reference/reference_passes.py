"""Reading load requests as rows, without the help of the code under test."""

import numpy as np

from samplercheck import reference


def chunks_of(request):
    asked = request["requests"]
    if isinstance(asked, np.ndarray):
        return [range(row, row + 1) for row in asked.tolist()]
    return [range(each.start, each.stop) for each in asked]


def batches_of(requests):
    batches = []
    for request in requests:
        loaded = [row for chunk in chunks_of(request) for row in chunk]
        batches += [[loaded[position] for position in split] for split in request["splits"]]
    return batches


def rows_of(requests):
    return [row for batch in batches_of(requests) for row in batch]


def starts_of(requests):
    return [chunk.start for request in requests for chunk in chunks_of(request)]


def shard(sampler, rank, world_size, **options):
    return reference.DistributedSampler(sampler, dist_info=lambda: (rank, world_size), **options)


N_OBS = 40
_LABELS = np.repeat([0, 1, 2, 0], 10)
_MASKS = [slice(0, 9), slice(20, 40)]

# One of each kind that shuffles, over N_OBS rows, from a seed.
SHUFFLERS = {
    "random": lambda rng: reference.RandomSampler(2, 3, 2, rng=rng),
    "replacement": lambda rng: reference.RandomSampler(2, 3, 2, replacement=True, rng=rng),
    "fragmented": lambda rng: reference.FragmentedRandomSampler(
        2, 3, 2, masks=_MASKS, num_samples=30, rng=rng
    ),
    "class": lambda rng: reference.ClassSampler(2, 3, 3, classes=_LABELS, num_samples=30, rng=rng),
    "weighted": lambda rng: reference.WeightedClassSampler(2, 3, 3, classes=_LABELS, num_samples=30, rng=rng),
    "distributed": lambda rng: shard(reference.RandomSampler(2, 3, 2, rng=rng), 1, 2),
}
