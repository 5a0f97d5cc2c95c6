"""Small datasets and a small model, for every scenario."""

import hashlib

import numpy as np
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import Dataset, IterableDataset, get_worker_info

N, BATCH = 250, 8


def finds(invariant, words):
    """Marks a fault with the one finding that it gets. The tests read this from the source."""
    return lambda function: function


def gives(summary):
    """Marks a sound design with its statuses, as `Watched.summary` gives them."""
    return lambda function: function


def place():
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def seeded(seed):
    return torch.Generator().manual_seed(seed)


class Points(Dataset):
    def __init__(self, n=N, seed=0, transform=None, rows=slice(None)):
        x = torch.randn(n, 6, generator=seeded(seed))[rows]
        self.x, self.y, self.transform = x, (x[:, 0] > 0).long(), transform

    def __len__(self):
        return len(self.x)

    def __getitem__(self, i):
        return {"x": self.transform(self.x[i]) if self.transform else self.x[i], "labels": self.y[i]}


class Computed(Dataset):
    """Holds no data, as one that reads a file for each index."""

    def __init__(self, n=N, first=0, transform=None):
        self.n, self.first, self.transform = n, first, transform

    def __len__(self):
        return self.n

    def __getitem__(self, i):
        x = torch.randn(6, generator=seeded(self.first + i))
        return {"x": self.transform(x) if self.transform else x, "labels": (x[0] > 0).long()}


class Stream(IterableDataset):
    def __init__(self, data, by_rank=True, by_worker=True, shuffle=True, seed=0):
        self.data, self.by_worker, self.shuffle, self.seed, self.epoch = data, by_worker, shuffle, seed, 0
        self.rank, self.world_size = place() if by_rank else (0, 1)

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        order = np.arange(len(self.data))
        if self.shuffle:
            np.random.default_rng([self.seed, self.epoch]).shuffle(order)
        order, worker = order[self.rank :: self.world_size], get_worker_info()
        for i in order[worker.id :: worker.num_workers] if worker and self.by_worker else order:
            yield self.data[int(i)]


def noise(x):
    return x + 0.1 * torch.randn(6)


class Jitter:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)

    def __call__(self, x):
        return x + torch.tensor(self.rng.random(), dtype=x.dtype)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Dropout(0.1), nn.Linear(6, 2))

    def forward(self, x, labels):
        logits = self.layers(x)
        return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}


def weights_of(model):
    return hashlib.sha256(
        b"".join(each.detach().numpy().tobytes() for each in model.parameters())
    ).hexdigest()


class Learner:
    def __init__(self, replicated=True, **options):
        self.net = self.model = Net()
        if replicated and dist.is_initialized():
            self.model = nn.parallel.DistributedDataParallel(self.net, **options)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)

    def step(self, *batches):
        self.optimizer.zero_grad()
        sum(self.model(**batch)["loss"] for batch in batches).backward()
        self.optimizer.step()

    def fit(self, loader, epochs=2, evaluation=(), sets_epoch=True):
        for epoch in range(epochs):
            for each in (loader.sampler, loader.dataset):
                if sets_epoch and hasattr(each, "set_epoch"):
                    each.set_epoch(epoch)
            for batch in loader:
                self.step(batch)
            self.score(*evaluation)
        return weights_of(self.net)

    def score(self, *loaders):
        with torch.no_grad():
            for loader in loaders:
                for batch in loader:
                    self.net(**batch)
