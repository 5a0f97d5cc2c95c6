from itertools import accumulate, pairwise

from torch.utils.data import DistributedSampler
from torchdata import nodes

from samplercheck.invariants import subject


def record(row):
    return {"id": row}


def make_loader(n, batch_size, seed, shuffle, drop_last, rank, world_size):
    # The wrapper counts the epochs, and tells the sampler.
    rows = nodes.SamplerWrapper(DistributedSampler(range(n), world_size, rank, shuffle=shuffle, seed=seed))
    return nodes.Loader(nodes.Batcher(rows, batch_size, drop_last=drop_last))


def make_threaded_loader(n, seed, shuffle, num_workers):
    rows = nodes.SamplerWrapper(DistributedSampler(range(n), 1, 0, shuffle=shuffle, seed=seed))
    return nodes.Loader(nodes.ParallelMapper(rows, record, num_workers=num_workers, method="thread"))


def make_mixture(sizes, seed):
    bounds = pairwise([0, *accumulate(sizes)])
    sources = {str(index): nodes.IterableWrapper(range(*each)) for index, each in enumerate(bounds)}
    mixed = nodes.MultiNodeWeightedSampler(
        sources,
        weights=dict(zip(sources, map(float, sizes), strict=True)),
        stop_criteria=nodes.StopCriteria.ALL_DATASETS_EXHAUSTED,
        rank=0,
        world_size=1,
        seed=seed,
    )
    return nodes.Loader(mixed)


loader = subject(make_loader)
threaded_loader = subject(make_threaded_loader)
mixture = subject(make_mixture)
