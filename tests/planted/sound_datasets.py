"""Sound datasets, and a helper that resizes one."""

import copy

import numpy as np


class Points:
    """Seeded random points in one backing store."""

    def __init__(self, n, seed):
        self.seed = seed
        self.values = self.draw(n)

    def draw(self, n):
        return np.random.default_rng(self.seed).random((n, 2))

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        return self.values[index].copy()

    def __setitem__(self, index, sample):
        self.values[index] = sample

    def __iter__(self):
        return (sample.copy() for sample in self.values)

    def __copy__(self):
        return copy.deepcopy(self)


class Descending:
    """The given lengths as samples, longest first."""

    def __init__(self, lengths):
        self.samples = sorted(lengths, reverse=True)

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        return self.samples[index]


def resized(inner, num_samples):
    """A copy of some `Points`, cycled or trimmed to `num_samples`."""
    points = copy.deepcopy(inner)
    points.values = np.resize(points.values, (num_samples, 2))
    return points
