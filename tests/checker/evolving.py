"""A sampler at several commits, chosen by the variable COMMIT. samples/pin_format_1.json is of the first."""

import hashlib
import os
import random


class Evolving:
    def __init__(self, n, seed, rank, world_size):
        self.n, self.seed, self.rank, self.world_size = n, seed, rank, world_size
        self.commit, self.epoch, self.start, self.step = os.environ.get("COMMIT", ""), 0, 0, 0
        self.key = "position" if self.commit in ("renames a key", "forgets old states") else "step"

    def set_epoch(self, epoch):
        self.epoch = epoch

    def order(self):
        def key(row):
            salt = "x" * (self.commit == "reseeds")
            return hashlib.sha256(f"{self.seed} {self.epoch} {row}{salt}".encode()).digest()

        rows = sorted(range(self.n), key=key)
        if self.commit == "refactors":
            rows = [row for _, row in sorted((key(row), row) for row in range(self.n))]
        if self.commit == "changes late rows":
            rows[600:] = reversed(rows[600:])
        if self.commit == "unseeds":
            random.Random().shuffle(rows)
        return rows[self.rank :: self.world_size]

    def __iter__(self):
        self.step, self.start = self.start, 0
        for row in self.order()[self.step :]:
            self.step += 1
            yield row

    def state_dict(self):
        extra = object() if self.commit == "saves an object" else (b"\x00", 1.5)
        return {self.key: self.step, "extra": extra}

    def load_state_dict(self, state):
        self.step = self.start = (
            state.get(self.key, 0) if self.commit == "forgets old states" else state[self.key]
        )
