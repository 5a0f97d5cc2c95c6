"""Samplers that read their rank from a launcher's environment, and their sound twins."""

import os

from .catalogue import planted

PLACE_AT_IMPORT = int(os.getenv("RANK", "0")), int(os.getenv("WORLD_SIZE", "1"))


class ByNode:
    """Right under torchrun, and on one process with no launcher."""

    def __init__(self, n):
        self.n, (self.rank, self.world_size) = n, self.place()

    def place(self):
        if "LOCAL_RANK" not in os.environ:
            return 0, 1
        first = int(os.environ["GROUP_RANK"]) * int(os.environ["LOCAL_WORLD_SIZE"])
        return first + int(os.environ["LOCAL_RANK"]), int(os.environ["WORLD_SIZE"])

    def __iter__(self):
        return iter(range(self.rank, self.n, self.world_size))


@planted("coverage")
class TakesTheLocalRank(ByNode):
    """It is right on one node."""

    def place(self):
        return super().place()[0] % int(os.getenv("LOCAL_WORLD_SIZE", "1")), super().place()[1]


class UnderSlurm(ByNode):
    def place(self):
        variables = dict(os.environ)
        return int(variables.get("SLURM_PROCID", 0)), int(variables.get("SLURM_NTASKS", 1))


@planted("coverage")
class AllTasksAreTheFirst(UnderSlurm):
    def place(self):
        return 0, super().place()[1]


class FromItsImport(ByNode):
    def place(self):
        return PLACE_AT_IMPORT


@planted("coverage")
class ImportedRankIsUnused(FromItsImport):
    def place(self):
        return 0, super().place()[1]
