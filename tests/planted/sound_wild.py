"""Sound samplers as people write them: other names, config objects, budgets, and datasets that are asked."""

import os
import random
from dataclasses import dataclass
from itertools import chain, count, cycle, islice

import numpy as np

from .sound_index import Resumable, Shuffled, cut


class Renamed:
    def __init__(self, N, global_rank=0, dp_world_size=1, random_state=0):
        self.n, self.rank, self.world, self.seed, self.epoch = N, global_rank, dp_world_size, random_state, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def key(self):
        return f"{self.seed} {self.epoch}"

    def __iter__(self):
        order = random.Random(self.key()).sample(range(self.n), self.n)
        return islice(cycle(order), self.rank, self.n + -self.n % self.world, self.world)


@dataclass
class Config:
    batch_size: int
    shuffle: bool = True
    drop_last: bool = False
    seed: int = 0
    name: str = "train"


class Configured(Shuffled):
    """Buckets of rows of one length, which it reads from its dataset."""

    def __init__(self, dataset, config: "Config"):
        super().__init__(len(dataset), config.seed)
        self.lengths, self.config = list(dataset.lengths), config

    def shuffles(self):
        return self.config.shuffle

    def keeps(self, batch):
        return len(batch) == self.config.batch_size or not self.config.drop_last

    def __iter__(self):
        buckets = {}
        for row in self.order().tolist() if self.shuffles() else range(self.n):
            buckets.setdefault(self.lengths[row].bit_length(), []).append(row)
        return (b for rows in buckets.values() for b in cut(rows, self.config.batch_size) if self.keeps(b))

    def __len__(self):
        return sum(1 for _ in self)


class Packed:
    """Batches within a budget. With drop_last, the ranks take as many each."""

    def __init__(self, durations, max_tokens, rank, world_size, drop_last=False):
        batches, total = [], 0
        for row, length in enumerate(durations):
            if not batches or self.is_over(total, length, max_tokens):
                batches.append([])
                total = 0
            batches[-1].append(row)
            total += length
        self.batches = self.trimmed(batches, world_size * drop_last)[rank::world_size]

    def is_over(self, total, length, budget):
        return total + length > budget

    def trimmed(self, batches, step):
        return batches[: len(batches) - len(batches) % step] if step else batches

    def __iter__(self):
        return map(list, self.batches)


class Stratified(Shuffled):
    """Each row once, in batches of one class."""

    def __init__(self, targets, batch_size, seed):
        super().__init__(len(targets), seed)
        self.targets, self.batch_size = list(targets), batch_size

    def classes(self):
        return sorted(set(self.targets))

    def batches(self, rows):
        return cut(rows, self.batch_size)

    def __iter__(self):
        groups = {label: [] for label in self.classes()}
        for row in self.order().tolist():
            groups[self.targets[row]].append(row)
        return (batch for rows in groups.values() for batch in self.batches(rows))

    __len__ = None


class Repeated(Shuffled):
    """Each row as often as it is told, beside its resolution."""

    def __init__(self, data, seed, num_repeats=3):
        super().__init__(len(data), seed)
        self.num_repeats = num_repeats

    def __iter__(self):
        return ((row, 224) for row in np.repeat(self.order(), self.num_repeats).tolist())

    def __len__(self):
        return self.n * self.num_repeats


class Episodes:
    """A few classes for each batch, and a few rows of each. The counts have no role."""

    def __init__(self, dataset, n_way, n_shot, n_tasks=10):
        self.groups = {}
        for row, label in enumerate(dataset.get_labels()):
            self.groups.setdefault(label, []).append(row)
        self.n_way, self.n_shot, self.n_tasks = n_way, n_shot, n_tasks

    def __iter__(self):
        for _ in range(self.n_tasks):
            classes = random.sample(list(self.groups), self.n_way)
            yield [row for label in classes for row in random.sample(self.groups[label], self.n_shot)]

    def __len__(self):
        return self.n_tasks


class RankedDraws(Shuffled):
    """Each rank makes its own draws by weight."""

    def __init__(self, weights, num_samples, replacement, rank, world_size, seed):
        super().__init__(len(weights), seed)
        self.chances, self.replacement, self.rank = np.array(weights) / sum(weights), replacement, rank
        self.num_samples = num_samples

    def stream(self):
        return np.random.default_rng([self.seed, self.epoch, self.rank])

    def order(self):
        return self.stream().choice(self.n, self.num_samples, self.replacement, self.chances)

    def __len__(self):
        return self.num_samples


class Tempered(Shuffled):
    """Draws from sources, by their sizes to the power of 1 / temperature."""

    def __init__(self, sizes, temperature, num_samples, seed):
        super().__init__(num_samples, seed)
        self.sizes, self.temperature = np.array(sizes), temperature

    def weights(self):
        return self.sizes ** (1 / self.temperature)

    def order(self):
        rng = self.stream()
        sources = rng.choice(len(self.sizes), self.n, p=self.weights() / self.weights().sum())
        return self.starts()[sources] + rng.integers(self.sizes[sources])

    def starts(self):
        return np.cumsum(self.sizes) - self.sizes


def tempered_shares(case):
    return [size ** (1 / case.temperature) for size in case.sizes]


class Counting(Resumable):
    """Each pass that ends is an epoch, and the state holds it."""

    def walk(self, rows, start):
        yield from super().walk(rows, start)
        self.epoch, self._position = self.epoch + 1, 0

    def set_epoch(self, epoch):
        self.epoch, self._start, self._position = epoch, 0, 0

    def state_dict(self):
        return super().state_dict() | {"epoch": self.epoch}

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.epoch = state.get("epoch", self.epoch)


class Tasks(Shuffled):
    """Each row once, in batches from one task. No list holds the name of its sizes."""

    def __init__(self, task_sizes, bsz, drop_last, seed):
        super().__init__(sum(task_sizes), seed)
        self.sizes, self.bsz, self.drop_last = list(task_sizes), bsz, drop_last

    def starts(self):
        return np.cumsum(self.sizes) - self.sizes

    def __iter__(self):
        rng = self.stream()
        for start, size in zip(self.starts(), self.sizes, strict=True):
            batches = cut((start + rng.permutation(size)).tolist(), self.bsz)
            yield from (each for each in batches if len(each) == self.bsz or not self.drop_last)

    __len__ = None


class ByShape(Shuffled):
    """Wide images in some batches, and tall ones in others."""

    def __init__(self, widths, heights, batch_size, drop_last, seed):
        super().__init__(len(widths), seed)
        self.is_wide, self.batch_size, self.drop_last = np.greater(widths, heights), batch_size, drop_last

    def drops(self, is_wide):
        return self.drop_last

    def __iter__(self):
        order = self.order()
        for is_wide in (False, True):
            batches = cut(order[self.is_wide[order] == is_wide].tolist(), self.batch_size)
            yield from (each for each in batches if len(each) == self.batch_size or not self.drops(is_wide))

    __len__ = None


class Launched(Shuffled):
    """Its size is a count with no known name, and its rank is the launcher's."""

    variable = "RANK"

    def __init__(self, num_clips, seed):
        super().__init__(num_clips, seed)
        self.rank, self.world = int(os.getenv(self.variable, "0")), int(os.getenv("WORLD_SIZE", "1"))

    def order(self):
        return np.resize(super().order(), (len(self), self.world))[:, self.rank]

    def __len__(self):
        return -(-self.n // self.world)


class InfiniteLaps:
    def __init__(self, size, seed=0, rank=0, world_size=1):
        self.size, self.seed, self.rank, self.world = size, seed, rank, world_size

    def lap(self, number):
        return np.random.default_rng([self.seed, number]).permutation(self.size).tolist()

    def __iter__(self):
        return islice(chain.from_iterable(map(self.lap, count())), self.rank, None, self.world)


class Contiguous:
    """Its rank is in no signature."""

    def __init__(self, dataset, **options):
        self.n, self.rank, self.world = len(dataset), options.get("rank", 0), options.pop("world_size", 1)

    def edge(self, rank):
        return self.n * rank // self.world

    def __iter__(self):
        return iter(range(self.edge(self.rank), self.edge(self.rank + 1)))


class PaddedPacks(Packed):
    """Batches within a budget that is far above most lengths, shuffled and padded over the ranks."""

    def __init__(self, durations, max_tokens=4096, rank=0, world_size=1, seed=0):
        super().__init__(durations, max_tokens, 0, 1)
        self.rank, self.world, self.seed, self.epoch = rank, world_size, seed, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def key(self):
        return f"{self.seed} {self.epoch}"

    def __iter__(self):
        order = random.Random(self.key()).sample(self.batches, len(self.batches))
        n_padded = len(order) + -len(order) % self.world
        return map(list, islice(cycle(order), self.rank, n_padded, self.world))


class ClassesByRows(Shuffled):
    """Batches of p classes with k rows each."""

    def __init__(self, labels, seed, p=2, k=2):
        super().__init__(len(labels), seed)
        groups = [
            [row for row, each in enumerate(labels) if each == label] for label in sorted(set(labels))[:12]
        ]
        self.groups, self.p, self.k = [rows for rows in groups if len(rows) >= k], p, k
        if len(self.groups) < p or len(set(labels)) > 12:
            raise ValueError("it takes from p to 12 classes of k rows")

    def draw(self, rng, rows):
        return rng.sample(rows, self.k)

    def __iter__(self):
        rng = random.Random(f"{self.seed} {self.epoch}")
        for _ in range(len(self)):
            yield [row for rows in rng.sample(self.groups, self.p) for row in self.draw(rng, rows)]

    def __len__(self):
        return self.n // (self.p * self.k)


class Exhausting(Shuffled):
    """Each row once: a source by its share, among those that have rows left."""

    def __init__(self, sizes, probabilities, seed):
        super().__init__(sum(sizes), seed)
        self.sizes, self.shares = list(sizes), list(probabilities)

    def pick(self, rng, left):
        return rng.choices(
            range(len(left)), [share * bool(n) for share, n in zip(self.shares, left, strict=True)]
        )[0]

    def order(self):
        rng, left, ends = (
            random.Random(f"{self.seed} {self.epoch}"),
            list(self.sizes),
            np.cumsum(self.sizes).tolist(),
        )
        rows = []
        for _ in range(self.n):
            source = self.pick(rng, left)
            rows.append(ends[source] - left[source])
            left[source] -= 1
        return rows
