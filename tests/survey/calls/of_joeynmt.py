import torch
from joeynmt.datasets import SentenceBatchSampler, TokenBatchSampler
from joeynmt.helpers_for_ddp import DistributedSubsetSampler, RandomSubsetSampler


class Pairs:
    """What the samplers read of the library's dataset, which needs its tokenizers."""

    def __init__(self, n):
        self.words, self.indices, self.random_subset = [2 + row % 8 for row in range(n)], list(range(n)), -1

    def __len__(self):
        return len(self.words)

    def __getitem__(self, row):
        return row, ["wort"] * self.words[row], ["word"] * self.words[row]


def seeded():
    return torch.Generator().manual_seed(42)


def shuffled():
    return RandomSubsetSampler(Pairs(100), shuffle=True, generator=seeded())


list(SentenceBatchSampler(shuffled(), batch_size=10, drop_last=False, seed=42))
next(iter(TokenBatchSampler(shuffled(), batch_size=50, drop_last=False, seed=42)))
list(DistributedSubsetSampler(Pairs(100), 2, 0, shuffle=True, drop_last=True, generator=seeded()))
