from semilearn.datasets.samplers.sampler import DistributedSampler, WeightedDistributedSampler


class Images:
    def __init__(self):
        self.targets = [0] * 60 + [1] * 30 + [2] * 10

    def __len__(self):
        return len(self.targets)


options = {"num_replicas": 2, "rank": 0, "num_samples": 240}
list(DistributedSampler(Images(), **options))
list(WeightedDistributedSampler([1 / 60, 1 / 30, 1 / 10], Images(), replacement=True, **options))
