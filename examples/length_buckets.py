"""A sampler to try `samplercheck audit` on. It sorts and then cuts, so it loses its longest rows."""

import numpy as np


class Buckets:
    """Batches of similar lengths, dealt over the ranks."""

    def __init__(self, lengths, batch_size, rank, world_size, seed=0):
        self.lengths, self.batch_size, self.seed, self.epoch = np.asarray(lengths), batch_size, seed, 0
        self.rank, self.world_size = rank, world_size

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return len(self.lengths) // (self.batch_size * self.world_size)

    def __iter__(self):
        rng = np.random.default_rng([self.seed, self.epoch])
        rows = rng.permutation(len(self.lengths))
        rows = rows[np.argsort(self.lengths[rows] // 64, kind="stable")]
        rows = rows[: len(self) * self.batch_size * self.world_size]
        batches = rng.permutation(rows.reshape(-1, self.batch_size))
        return iter(batches[self.rank :: self.world_size].tolist())
