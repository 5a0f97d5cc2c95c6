"""A simulated process group reports ranks truly, but its collectives would give wrong values."""

from functools import cache
from typing import Any

from ...runtime import processes

# Parts of the names of a group's methods. A barrier moves no data, so it may pass.
_MOVES_DATA = ("broadcast", "reduce", "gather", "scatter", "alltoall", "all_to_all", "send", "recv")
# Functional collectives reach the group without going through Python. Asking torch for them takes 15 ms.
OPERATORS = {
    "_c10d_functional": (
        "all_gather_into_tensor",
        "all_gather_into_tensor_coalesced",
        "all_gather_into_tensor_out",
        "all_reduce",
        "all_reduce_",
        "all_reduce_coalesced",
        "all_reduce_coalesced_",
        "all_to_all_single",
        "batch_p2p_ops",
        "broadcast",
        "broadcast_",
        "irecv",
        "isend",
        "reduce_scatter_tensor",
        "reduce_scatter_tensor_coalesced",
        "reduce_scatter_tensor_out",
    ),
    "_c10d_functional_autograd": ("all_gather_into_tensor", "all_to_all_single", "reduce_scatter_tensor"),
    "_dtensor": ("shard_dim_alltoall",),
}


class NeedsRealRanks(BaseException):
    """A collective was called in a simulated group."""


def join_guarded_group(rank: int, world_size: int) -> None:
    _stop_collectives()
    processes.join_group(rank, world_size)


@cache
def _stop_collectives() -> None:
    import torch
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
    for space, names in OPERATORS.items():
        for packet in filter(None, (getattr(getattr(torch.ops, space), name, None) for name in names)):
            for operator in (packet, packet.default):
                operator._op = guarded(operator._op)

    # Samplers often ask for a gloo group beside nccl's, which would look for ranks that are not there.
    c10d: Any = dist.distributed_c10d
    new_group, monitored_barrier = c10d._new_process_group_helper, c10d.monitored_barrier

    def subgroup(size: int, rank: int, ranks: Any, backend: Any, *args: Any, **kwargs: Any) -> Any:
        return new_group(size, rank, ranks, "fake" if is_simulated() else backend, *args, **kwargs)

    def barrier(*args: Any, **kwargs: Any) -> Any:
        return None if is_simulated() else monitored_barrier(*args, **kwargs)

    c10d._new_process_group_helper = subgroup
    c10d.monitored_barrier = dist.monitored_barrier = barrier
