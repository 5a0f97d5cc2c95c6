"""Sound samplers that draw from torch's generators or read its process group."""

import torch
import torch.distributed as dist

from .sound_index import Sharded


class TorchShuffled(torch.utils.data.Sampler):
    """Each row once. Every pass is seeded from `generator`, or else from torch's global one."""

    def __init__(self, data_source, generator=None):
        self.n = len(data_source)
        self.generator = generator

    def draw_seed(self):
        return int(torch.randint(2**62, (), generator=self.generator))

    def stream(self):
        return torch.Generator().manual_seed(self.draw_seed())

    def __iter__(self):
        return iter(torch.randperm(self.n, generator=self.stream()).tolist())

    def __len__(self):
        return self.n


class AgreesOnASeed:
    """Rank 0 draws the seed, and sends it to the others."""

    def __init__(self, n):
        self.n, self.rank, self.world_size = n, dist.get_rank(), dist.get_world_size()

    def first(self):
        return self.rank

    def __iter__(self):
        dist.broadcast(seed := torch.randint(2**31, (1,)), 0)
        order = torch.randperm(self.n, generator=torch.Generator().manual_seed(int(seed)))
        padded = order.repeat(self.world_size)[: self.n + -self.n % self.world_size]
        return iter(padded[self.first() :: self.world_size].tolist())


class GroupSharded(Sharded):
    """Padded shards, with the rank taken from the process group."""

    def __init__(self, n, seed):
        super().__init__(n, dist.get_rank(), dist.get_world_size(), seed)
