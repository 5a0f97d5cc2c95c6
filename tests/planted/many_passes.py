"""Faults that leave every single pass plausible, and show only in the statistics."""

import numpy as np

from .catalogue import planted
from .sound_index import Batches, ClassDraws, Draws, Shuffled, Weighted, normalised
from .sound_requests import ClassRequests, ShuffledChunks


@planted("reachable")
class DropsTailBeforeShuffling(Batches):
    """Under `drop_last` the same rows are dropped every epoch."""

    def order(self):
        kept = min(self.n, len(self) * self.batch_size)
        return self.stream().permutation(kept) if self.shuffle else np.arange(kept)


@planted("reachable", coverage="any")
class NeverDrawsLastRow(Draws):
    """An exclusive upper bound is taken for an inclusive one."""

    def order(self):
        return self.stream().integers(max(self.n - 1, 1), size=self.num_samples)


@planted("reachable")
class NeverDrawsLastOfClass(ClassRequests):
    """The last row of each class is out of reach."""

    def pick_rows(self, rng, codes):
        return self.rows[self.starts[codes] + rng.integers(np.maximum(self.sizes[codes] - 1, 1))]


@planted("distribution")
class SmoothsZeroWeights(Weighted):
    """A floor under the weights lets rows of weight zero be drawn."""

    def __init__(self, weights, num_samples, seed):
        super().__init__(weights, num_samples, seed)
        self.chances = normalised(np.maximum(self.chances, 0.1 * self.chances[self.chances > 0].min()))


@planted("distribution")
class SquaresWeights(Weighted):
    """The weights are applied twice."""

    def __init__(self, weights, num_samples, seed):
        super().__init__(np.square(weights), num_samples, seed)


@planted("distribution")
class FirstClassAtTwiceItsWeight(ClassDraws):
    """The first class is counted twice."""

    def weigh(self, weights):
        weights[0] *= 2
        return weights


@planted("distribution")
class LastClassAtHalfItsWeight(ClassRequests):
    """The last class is drawn at half its weight."""

    def weigh(self, weights):
        weights[-1] /= 2
        return weights


@planted("distribution", uniform=True)
class NoRowStaysInPlace(Shuffled):
    """The shuffle is always one long cycle, as when Fisher-Yates never swaps a row with itself."""

    def order(self):
        cycle = super().order()
        rows = np.empty_like(cycle)
        rows[cycle] = np.roll(cycle, 1)
        return rows


@planted("distribution", uniform=True)
class LastRowNeverFirst(Shuffled):
    """One row is barred from one position."""

    def order(self):
        rng = self.stream()
        rows = rng.permutation(self.n)
        while self.n > 1 and rows[0] == self.n - 1:
            rng.shuffle(rows)
        return rows


@planted("distribution", uniform=True, params={"chunk_size": [1]})
class LastChunkStaysLast(ShuffledChunks):
    """The last chunk, which might be short, is left out of the shuffle."""

    def chunk_order(self, count, rng):
        chunks = np.arange(count)
        rng.shuffle(chunks[:-1])
        return chunks


@planted("weights-by-label")
class TakesSeriesByPosition(ClassDraws):
    """The labels of a Series of weights are ignored."""

    def aligned(self, weights, categories):
        return weights


@planted("weights-by-label")
class RelabelsSeries(ClassRequests):
    """The Series is given the classes as its labels, instead of being reordered by them."""

    def aligned(self, weights, categories):
        return weights.set_axis(categories) if hasattr(weights, "set_axis") else weights


@planted("weights-by-label")
class InvertsSeriesOrder(ClassDraws):
    """The reordering is applied backwards, which is right for a swap and wrong for a rotation."""

    def aligned(self, weights, categories):
        if not hasattr(weights, "reindex"):
            return weights
        return weights.to_numpy()[categories.get_indexer(weights.index)]
