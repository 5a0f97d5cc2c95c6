"""Sound samplers of the index protocol. Their small methods are the places where faults are planted."""

import copy
import itertools

import numpy as np


def cut(rows, size):
    return (rows[start : start + size] for start in range(0, len(rows), size))


def count_batches(rows, size, drop_last=False):
    return rows // size if drop_last else -(-rows // size)


def normalised(weights):
    weights = np.array(weights, dtype=float)
    if not weights.sum() > 0:
        raise ValueError("no row has any weight")
    return weights / weights.sum()


class Shuffled:
    """Each row once, in an order fixed by the seed and the epoch."""

    def __init__(self, n, seed):
        self.n = n
        self.seed = seed
        self.epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def stream(self):
        return np.random.default_rng([self.seed, self.epoch])

    def order(self):
        return self.stream().permutation(self.n)

    def __iter__(self):
        return map(int, self.order())

    def __len__(self):
        return self.n


class Reshuffled:
    """Each row once, in a new order from `rng` on every pass."""

    def __init__(self, n, rng):
        self.n = n
        self.rng = rng

    def order(self):
        return self.rng.permutation(self.n)

    @property
    def rng(self):
        return self._rng

    @rng.setter
    def rng(self, rng):
        self._rng = self.adopt(rng)

    def adopt(self, rng):
        return np.random.default_rng(rng)

    def __iter__(self):
        return map(int, self.order())

    def __len__(self):
        return self.n

    def __copy__(self):
        return copy.deepcopy(self)


class GloballyShuffled:
    """Each row once, in an order drawn from numpy's global generator."""

    def __init__(self, data_source):
        self.n = len(data_source)

    def __iter__(self):
        return map(int, np.random.permutation(self.n))

    def __len__(self):
        return self.n


class Subset(Shuffled):
    """The given rows, shuffled."""

    def __init__(self, indices, seed):
        super().__init__(len(indices), seed)
        self.indices = list(indices)

    def order(self):
        return self.stream().permutation(self.indices)


class Draws(Shuffled):
    """`num_samples` rows, from as many whole shuffles as that takes."""

    def __init__(self, n, num_samples, seed):
        super().__init__(n, seed)
        self.num_samples = num_samples

    def order(self):
        shuffles = np.tile(np.arange(self.n), (count_batches(self.num_samples, self.n), 1))
        return self.stream().permuted(shuffles, axis=1).ravel()[: self.num_samples]

    def __len__(self):
        return self.num_samples


class Batches(Shuffled):
    """Rows in batches, shuffled or in order."""

    def __init__(self, n, batch_size, seed, shuffle=True, drop_last=False):
        super().__init__(n, seed)
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.drop_last = drop_last

    def order(self):
        return super().order() if self.shuffle else np.arange(self.n)

    def __iter__(self):
        rows = self.order()[: len(self) * self.batch_size]
        return cut(rows.tolist(), self.batch_size)

    def __len__(self):
        return count_batches(self.n, self.batch_size, self.drop_last)


class Sharded(Shuffled):
    """One rank's share of a shuffle that is padded to divide evenly."""

    def __init__(self, n, rank, world_size, seed):
        super().__init__(n, seed)
        self.rank = rank
        self.world_size = world_size

    def padded(self, rows):
        return np.resize(rows, count_batches(self.n, self.world_size) * self.world_size)

    def order(self):
        return self.padded(super().order())[self.rank :: self.world_size]

    def __len__(self):
        return len(self.order())


class Weighted(Shuffled):
    """Independent draws, each row by its weight."""

    def __init__(self, weights, num_samples, seed):
        super().__init__(len(weights), seed)
        self.chances = normalised(weights)
        self.num_samples = num_samples

    def order(self):
        return self.stream().choice(self.n, self.num_samples, p=self.chances)

    def __len__(self):
        return self.num_samples


class ClassTable:
    """The rows of a Categorical by class, and each class's chance. A class with no rows has none."""

    def tabulate(self, classes, class_weights):
        self.sizes = np.bincount(classes.codes, minlength=len(classes.categories))
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.rows = np.argsort(classes.codes, kind="stable")
        weights = np.array(self.aligned(class_weights, classes.categories), dtype=float)
        self.edges = np.cumsum(normalised(self.weigh(weights) * (self.sizes > 0)))
        self.edges /= self.edges[-1]

    def aligned(self, weights, categories):
        return weights.reindex(categories) if hasattr(weights, "reindex") else weights

    def weigh(self, weights):
        return weights

    def pick_classes(self, rng, count):
        return self.edges.searchsorted(rng.random(count), side="right")

    def pick_rows(self, rng, codes):
        return self.rows[self.starts[codes] + rng.integers(self.sizes[codes])]


class ClassDraws(ClassTable, Shuffled):
    """Independent draws: a class by its weight, then any row of it."""

    def __init__(self, classes, class_weights, num_samples, seed):
        super().__init__(len(classes), seed)
        self.tabulate(classes, class_weights)
        self.num_samples = num_samples

    def order(self):
        rng = self.stream()
        return self.pick_rows(rng, self.pick_classes(rng, self.num_samples))

    def __len__(self):
        return self.num_samples


class ClassBatches(Shuffled):
    """Each row once, in batches of one label."""

    def __init__(self, labels, batch_size, seed):
        super().__init__(len(labels), seed)
        self.labels = np.array(labels)
        self.batch_size = batch_size

    def groups(self):
        rows = self.order()
        rows = rows[np.argsort(self.labels[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.labels[rows])) + 1)

    def __iter__(self):
        batches = [batch for group in self.groups() for batch in cut(group.tolist(), self.batch_size)]
        self.stream().shuffle(batches)
        return iter(batches)

    def __len__(self):
        return sum(count_batches(len(group), self.batch_size) for group in self.groups())


class LengthBatches(ClassBatches):
    """Each row once, in batches of one length, which need no padding."""

    def __init__(self, lengths, batch_size, seed):
        super().__init__(lengths, batch_size, seed)


def one_length(rows, case):
    return len({case.lengths[row] for row in rows}) == 1


class Spans:
    """Slices of `width` rows, in order."""

    def __init__(self, n, width):
        self.n = n
        self.width = width

    def span(self, start):
        return slice(start, min(start + self.width, self.n))

    def __iter__(self):
        return map(self.span, range(0, self.n, self.width))

    def __len__(self):
        return count_batches(self.n, self.width)


def rows_of_span(span):
    return list(range(span.start, span.stop))


class Resumable(Shuffled):
    """A shuffle whose position in the latest pass is saved from the sampler."""

    def __init__(self, n, seed):
        super().__init__(n, seed)
        self._start = self._position = 0

    def set_epoch(self, epoch):
        if epoch != self.epoch:
            self._start = self._position = 0
        self.epoch = epoch

    def __iter__(self):
        self._position, self._start = self._start, 0
        return self.walk(self.order(), self._position)

    def walk(self, rows, start):
        for position in range(start, self.n):
            self._position = position + 1
            yield int(rows[position])

    def state_dict(self):
        return {"position": self._position}

    def load_state_dict(self, state):
        self._start = self._position = state["position"]


class Cursor:
    """A pass that saves and loads its own place."""

    def __init__(self, rows):
        self.rows = rows
        self.position = 0

    def __iter__(self):
        return self

    def __next__(self):
        if self.position >= len(self.rows):
            raise StopIteration
        self.position += 1
        return int(self.rows[self.position - 1])

    def state_dict(self):
        return {"rows": self.rows.tolist(), "position": self.position}

    def load_state_dict(self, state):
        self.rows = np.array(state["rows"])
        self.position = state["position"]


class ResumableShards(Sharded):
    """Shards whose position is saved from the iterator."""

    def __iter__(self):
        return Cursor(self.order())


class Batcher:
    """Batches of the rows of another sampler, which it holds by reference."""

    def __init__(self, sampler, batch_size, drop_last=False):
        self.sampler = self.hold(sampler)
        self.batch_size = batch_size
        self.drop_last = drop_last

    def hold(self, sampler):
        return sampler

    def set_epoch(self, epoch):
        if hasattr(self.sampler, "set_epoch"):
            self.sampler.set_epoch(epoch)

    def __iter__(self):
        return self.batches(iter(self.sampler))

    def batches(self, rows):
        while batch := list(itertools.islice(rows, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self):
        return count_batches(len(self.sampler), self.batch_size, self.drop_last)


class Relay:
    """The rows of its own copy of another sampler."""

    def __init__(self, sampler):
        self.sampler = copy.deepcopy(sampler)

    def __iter__(self):
        return iter(self.sampler)

    def __len__(self):
        return len(self.sampler)

    def __copy__(self):
        return copy.deepcopy(self)
