from atomworks.ml.samplers import DistributedMixedSampler, FallbackSamplerWrapper, MixedSampler
from torch.utils.data import WeightedRandomSampler


def weighted(size):
    return WeightedRandomSampler([1 / (1 + row % 3) for row in range(size)], size)


def sources():
    return [
        {"dataset": list(range(size)), "sampler": weighted(size), "probability": share}
        for size, share in ((60, 0.8), (40, 0.2))
    ]


list(DistributedMixedSampler(sources(), num_replicas=2, rank=0, n_examples_per_epoch=100, shuffle=True))
list(MixedSampler(sources(), n_examples_per_epoch=100, shuffle=True))
list(FallbackSamplerWrapper(weighted(100), fallback_sampler=weighted(100), n_fallback_retries=2))
