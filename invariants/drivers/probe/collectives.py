"""A simulated process group reports ranks truly, but its collectives would give wrong values."""

from functools import cache
from typing import Any

from ...runtime import processes, torch_private

# Parts of the names of a group's methods. A barrier moves no data, so it may pass.
_MOVES_DATA = ("broadcast", "reduce", "gather", "scatter", "alltoall", "all_to_all", "send", "recv")
NEEDS_REAL_RANKS = "it calls a collective, which simulated ranks cannot answer"


class NeedsRealRanks(BaseException):
    """A collective was called in a simulated group."""


def join_guarded_group(rank: int, world_size: int) -> None:
    _stop_collectives()
    processes.join_group(rank, world_size)


@cache
def _stop_collectives() -> None:
    import torch.distributed as dist

    def is_simulated() -> bool:
        return dist.is_initialized() and dist.get_backend() == "fake"

    def guarded(collective: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            if is_simulated() and dist.get_world_size() > 1:
                raise NeedsRealRanks
            return collective(*args, **kwargs)

        return call

    for name in list(vars(dist.ProcessGroup)):
        if any(word in name for word in _MOVES_DATA) and callable(method := getattr(dist.ProcessGroup, name)):
            setattr(dist.ProcessGroup, name, guarded(method))
    torch_private.wrap_collective_operators(guarded)
    # Samplers often ask for a gloo group beside nccl's, which would look for ranks that are not there.
    torch_private.choose_backend_of_new_groups(lambda backend: "fake" if is_simulated() else backend)
    c10d: Any = dist.distributed_c10d
    monitored_barrier = c10d.monitored_barrier

    def barrier(*args: Any, **kwargs: Any) -> Any:
        return None if is_simulated() else monitored_barrier(*args, **kwargs)

    c10d.monitored_barrier = dist.monitored_barrier = barrier
