"""Samplers that resume exactly on the same number of ranks, and not on another."""

import numpy as np

from .catalogue import planted


class Dealt:
    """One order for all ranks, and a state that says how far they have got in it."""

    def __init__(self, n, seed, rank, world_size):
        self.n, self.seed, self.rank, self.world_size = n, seed, rank, world_size
        self.epoch, self.start, self.progress = 0, 0, [0]

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return -(-self.n // self.world_size)

    def order(self):
        return np.random.default_rng([self.seed, self.epoch]).permutation(self.n).tolist()

    def __iter__(self):
        self.progress, self.start = [self.start], 0
        return self.rows(self.order(), self.progress)

    def rows(self, order, progress):
        for position in range(progress[0], self.n, self.world_size):
            progress[0] = position + self.world_size
            yield order[(position + self.rank) % self.n]

    def state_dict(self):
        return {"epoch": self.epoch, "position": self.progress[0]}

    def load_state_dict(self, state):
        self.epoch, self.start, self.progress = state["epoch"], state["position"], [state["position"]]


@planted("elastic-resume", elastic=True)
class SavesItsOwnSteps(Dealt):
    """A number of steps means another position on another number of ranks."""

    def state_dict(self):
        return {"epoch": self.epoch, "position": self.progress[0] // self.world_size}

    def load_state_dict(self, state):
        super().load_state_dict(state | {"position": state["position"] * self.world_size})


@planted("elastic-resume", elastic=True)
class SeedsFromTheWorldSize(Dealt):
    """The position is kept, but the order is another."""

    def order(self):
        return np.random.default_rng([self.seed, self.epoch, self.world_size]).permutation(self.n).tolist()
