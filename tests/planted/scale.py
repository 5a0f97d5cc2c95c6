"""Faults that need many rows, many categories or real workers."""

import itertools

import numpy as np

from .catalogue import planted
from .sound_datasets import Points
from .sound_index import ClassBatches, ClassDraws, Shuffled
from .sound_requests import ClassRequests, ShuffledChunks, WorkerChunks, worker_info


@planted("well-formed")
class RowsInInt16(Shuffled):
    """Rows from 32,768 up wrap to negative numbers."""

    def order(self):
        return super().order().astype(np.int16)


@planted("coverage")
class RequestsInUint16(ShuffledChunks):
    """Rows from 65,536 up wrap to the first rows."""

    def requests(self, rows):
        return rows.astype(np.uint16)


@planted("coverage")
class StepsInFloat32(Shuffled):
    """Rows are found by adding up steps of 1/n in float32, which drifts after some thousands."""

    def order(self):
        ends = np.cumsum(np.full(self.n, 1 / self.n, dtype=np.float32))
        rows = np.rint(ends * self.n).astype(int) - 1
        return self.stream().permutation(rows.clip(0, self.n - 1))


@planted("length")
class LengthInUint16(Points):
    """The number of samples passes through a 16-bit field."""

    def __len__(self):
        return int(np.array(len(self.values)).astype(np.uint16))


@planted("memory-growth", coverage="exact")
class MaskPerLabel(ClassBatches):
    """A boolean mask over all rows is kept for each label."""

    def __init__(self, labels, batch_size, seed):
        super().__init__(labels, batch_size, seed)
        self._masks = [self.labels == label for label in np.unique(self.labels)]

    def groups(self):
        rng = self.stream()
        return [rng.permutation(np.flatnonzero(mask)) for mask in self._masks]


@planted("memory-growth")
class CountsThroughOneHot(ClassDraws):
    """Class sizes are summed from a one-hot table. It is freed at once, so only the peak shows it."""

    def tabulate(self, classes, class_weights):
        super().tabulate(classes, class_weights)
        self.sizes = (np.arange(len(classes.categories))[:, None] == classes.codes).sum(axis=1)


@planted("memory-growth")
class MaskPerCategory(ClassRequests):
    """A boolean mask over all rows is kept for each category."""

    def tabulate(self, classes, class_weights):
        super().tabulate(classes, class_weights)
        self._masks = [classes.codes == code for code in range(len(classes.categories))]


@planted("memory-growth", max_bytes_per_row=64)
class SlicesPerCategory(ClassRequests):
    """Each category keeps a Python list of its runs: linear, but far over budget on scattered labels."""

    def tabulate(self, classes, class_weights):
        super().tabulate(classes, class_weights)
        codes = classes.codes
        edges = np.concatenate([[0], np.flatnonzero(np.diff(codes)) + 1, [len(codes)]])
        self._runs = [[] for _ in classes.categories]
        for start, stop in itertools.pairwise(edges):
            self._runs[codes[start]].append(slice(int(start), int(stop)))


@planted("memory-growth", max_bytes_per_row=64)
class ArrayPerSample(Points):
    """Every sample is an array of its own."""

    def draw(self, n):
        return [sample.copy() for sample in super().draw(n)]


@planted("workers", processes=True)
class EveryWorkerYieldsEverything(WorkerChunks):
    """The windows are not dealt out, so each row comes once from every worker."""

    def share(self, windows, worker):
        return windows


@planted("workers", processes=True)
class WorkersShuffleDifferently(WorkerChunks):
    """Each worker deals from a shuffle of its own, so their shares overlap."""

    def order(self, n_obs, rng):
        worker = worker_info()
        return super().order(n_obs, np.random.default_rng(worker.seed) if worker else rng)


@planted("workers", processes=True)
class WorkersRepeatTheEpoch(WorkerChunks):
    """Only the workers' copies of the generator advance, so every epoch has the same order."""

    def stream(self):
        return np.random.default_rng(self.rng.integers(2**63))
