"""Sound samplers of the load-request protocol."""

import copy
import itertools
import sys

import numpy as np

from .sound_index import ClassTable, count_batches, cut


def worker_info():
    """What torch knows of this DataLoader worker. Without torch loaded, this is no worker."""
    data = sys.modules.get("torch.utils.data")
    return data.get_worker_info() if data else None


class Loadable:
    """What the samplers below share: they copy deeply, and refuse workers, which would repeat rows."""

    def check_process(self):
        if worker_info() is not None:
            raise ValueError("this sampler cannot be shared between DataLoader workers")

    def __copy__(self):
        return copy.deepcopy(self)


class Seeded:
    """An assignable `rng`, from which each pass takes a generator of its own."""

    @property
    def rng(self):
        return self._rng

    @rng.setter
    def rng(self, rng):
        self._rng = self.adopt(rng)

    def adopt(self, rng):
        return np.random.default_rng(rng)

    def stream(self):
        return np.random.default_rng(self.rng.integers(2**63))


class Chunks(Loadable):
    """The rows inside `mask` in order, a window of chunks at a time."""

    def __init__(self, chunk_size, preload_nchunks, batch_size, drop_last=False, mask=None):
        self.chunk_size = chunk_size
        self.window = chunk_size * preload_nchunks
        self.batch_size = batch_size
        self.drop_last = drop_last
        if self.window % batch_size:
            raise ValueError(f"batches of {batch_size} do not divide a window of {self.window}")
        self._open = []  # n_obs of each open pass
        self.mask = mask

    @property
    def mask(self):
        return self._mask

    @mask.setter
    def mask(self, mask):
        self.move(slice(0, None) if mask is None else mask)

    def move(self, mask):
        if any(mask.indices(n_obs) != self._mask.indices(n_obs) for n_obs in self._open):
            raise RuntimeError("the mask cannot move while a pass is open")
        self._mask = mask

    def __getstate__(self):
        return {**vars(self), "_open": []}

    def validate(self, n_obs):
        if n_obs < 1:
            raise ValueError(f"n_obs is {n_obs}")

    def rows(self, n_obs):
        return np.arange(*self.mask.indices(n_obs))

    def n_batches(self, n_obs):
        return count_batches(len(self.rows(n_obs)), self.batch_size, self.drop_last)

    def stream(self):
        return None

    def order(self, n_obs, rng):
        return self.rows(n_obs)

    def requests(self, rows):
        return [slice(int(chunk[0]), int(chunk[-1]) + 1) for chunk in cut(rows, self.chunk_size)]

    def positions(self, size, rng):
        return np.arange(size)

    def splits(self, size, rng):
        batches = cut(self.positions(size, rng), self.batch_size)
        return [batch.copy() for batch in batches if len(batch) == self.batch_size or not self.drop_last]

    def windows(self, n_obs, rng):
        for rows in cut(self.order(n_obs, rng), self.window):
            if splits := self.splits(len(rows), rng):
                yield {"requests": self.requests(rows), "splits": splits}

    def lock(self, n_obs):
        self._open.append(n_obs)

    def unlock(self, n_obs):
        self._open.remove(n_obs)

    def locked(self, n_obs, windows):
        self.lock(n_obs)
        try:
            yield from windows
        finally:
            self.unlock(n_obs)

    def sample(self, n_obs):
        self.check_process()
        return self.locked(n_obs, self.windows(n_obs, self.stream()))


class ShuffledChunks(Seeded, Chunks):
    """Chunks in random order, and the rows of each window shuffled into batches."""

    def __init__(self, chunk_size, preload_nchunks, batch_size, rng, drop_last=False, mask=None):
        super().__init__(chunk_size, preload_nchunks, batch_size, drop_last, mask)
        self.rng = rng

    def chunk_order(self, count, rng):
        return rng.permutation(count)

    def order(self, n_obs, rng):
        rows = self.rows(n_obs)
        chunks = self.chunk_order(count_batches(len(rows), self.chunk_size), rng)
        places = (chunks[:, None] * self.chunk_size + np.arange(self.chunk_size)).ravel()
        return rows[places[places < len(rows)]]

    def requests(self, rows):
        return rows.copy()

    def positions(self, size, rng):
        return rng.permutation(size)


class WorkerChunks(ShuffledChunks):
    """Shuffled chunks whose windows are dealt out to the DataLoader's workers."""

    def check_process(self):
        pass

    def stream(self):
        # Workers restart from the same copy each epoch. Only torch's base seed, which they share, changes.
        worker = worker_info()
        base_seed = worker.seed - worker.id if worker else 0
        return np.random.default_rng([self.rng.integers(2**63), base_seed])

    def share(self, windows, worker):
        return itertools.islice(windows, worker.id, None, worker.num_workers)

    def windows(self, n_obs, rng):
        windows, worker = super().windows(n_obs, rng), worker_info()
        return self.share(windows, worker) if worker else windows


class Fragments(Chunks):
    """The rows inside `masks` in order, clipped by `mask`."""

    def __init__(self, chunk_size, preload_nchunks, batch_size, masks):
        super().__init__(chunk_size, preload_nchunks, batch_size)
        self.masks = list(masks)

    def wanted(self, n_obs):
        return np.concatenate([np.arange(*mask.indices(n_obs)) for mask in self.masks])

    def rows(self, n_obs):
        return np.intersect1d(self.wanted(n_obs), super().rows(n_obs))

    def requests(self, rows):
        return rows.copy()


class ResumableChunks(Chunks):
    """Chunks in order, with the number of windows done in the latest pass as its state."""

    _start = _done = 0

    def sample(self, n_obs):
        self.check_process()
        self._done, self._start = self._start, 0
        return self.locked(n_obs, self.walk(n_obs, self._done))

    def walk(self, n_obs, start):
        for done, window in enumerate(self.windows(n_obs, None), 1):
            if done > start:
                self._done = done
                yield window

    def state_dict(self):
        return {"done": self._done}

    def load_state_dict(self, state):
        self._start = self._done = state["done"]


class ClassRequests(ClassTable, Seeded, Loadable):
    """One request for each batch, from one class drawn by its weight."""

    def __init__(self, classes, class_weights, batch_size, num_samples, rng):
        self.tabulate(classes, class_weights)
        self.batch_size = batch_size
        self.num_samples = num_samples
        self.rng = rng

    def n_batches(self, n_obs):
        return count_batches(self.num_samples, self.batch_size)

    def batch_sizes(self):
        return map(len, cut(range(self.num_samples), self.batch_size))

    def batch(self, rng, size):
        return self.pick_rows(rng, self.pick_classes(rng, 1).repeat(size))

    def sample(self, n_obs):
        self.check_process()
        rng = self.stream()
        return (
            {"requests": self.batch(rng, size), "splits": [np.arange(size)]} for size in self.batch_sizes()
        )


class ShardedRequests:
    """An equal, contiguous shard of a sampler that reads in order. The remainder is dropped."""

    def __init__(self, sampler, dist_info):
        self.sampler = copy.deepcopy(sampler)
        self.whole = sampler.mask
        self.rank, self.world_size = dist_info()

    def bounds(self, start, stop):
        size = (stop - start) // self.world_size
        return slice(start + self.rank * size, start + (self.rank + 1) * size)

    def borrow(self):
        return copy.deepcopy(self.sampler)

    def shard(self, n_obs):
        sampler = self.borrow()
        sampler.mask = self.bounds(*self.whole.indices(n_obs)[:2])
        return sampler

    def n_batches(self, n_obs):
        return self.shard(n_obs).n_batches(n_obs)

    def sample(self, n_obs):
        return self.shard(n_obs).sample(n_obs)
