"""Find this process's rank, from torch.distributed or else from the launcher's environment."""

import os
import sys
import time
from traceback import walk_stack
from typing import Any

from ..trace.fingerprints import digest
from .guards import guarded, has_a_handler
from .process import at_fork, current

# The variables for the rank and the world size: of torchrun, Horovod, Open MPI, other MPIs, and srun.
LAUNCHERS = [
    ("RANK", "WORLD_SIZE"),
    ("HOROVOD_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
]
_facts: dict[str, Any] = {}
at_fork.append(_facts.clear)


def describe() -> int:
    """Write down what has changed, and give the world size. A group that was destroyed still counts."""
    torch = sys.modules.get("torch")
    if torch and torch.distributed.is_available() and torch.distributed.is_initialized():
        if not _facts.get("has_group"):
            _place(torch.distributed.get_rank(), torch.distributed.get_world_size(), has_group=True)
    elif not _facts:
        numbers = ([os.environ.get(name, "") for name in names] for names in LAUNCHERS)
        rank, world_size = next((pair for pair in numbers if all(map(str.isdecimal, pair))), ["0", "1"])
        _place(int(rank), int(world_size), has_group=False)
    process = current()
    process.describe("rank", **_facts)
    process.is_alone = _facts["world_size"] == 1
    return int(_facts["world_size"])


def _place(rank: int, world_size: int, has_group: bool) -> None:
    restarts = os.environ.get("TORCHELASTIC_RESTART_COUNT", "")
    _facts.update(
        rank=rank,
        world_size=world_size,
        has_group=has_group,
        job=digest(os.environ.get("MASTER_PORT", "").encode()) % 997,
        restarts=int(restarts) if restarts.isdecimal() else 0,
        time=time.time(),  # ranks that form a group get here together, which tells attempts apart
    )


def place() -> tuple[int, int, int]:
    """Give the job, the rank and the world size."""
    return _facts.get("job", 0), _facts.get("rank", 0), _facts.get("world_size", 1)


def note_join(_: Any) -> None:
    describe()
    _facts["joins"] = True
    describe()


@guarded
def note_barrier() -> None:
    """Note that this rank is about to wait for all others or to leave them, unless it is being stopped."""
    if not current().is_alone and sys.exception() is None and not has_a_handler(walk_stack(sys._getframe())):
        current().event("barrier")
