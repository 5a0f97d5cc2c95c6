"""Every private name of torch that the project uses, so that a new torch breaks one file.

It imports nothing heavy until a function is called, since it is also loaded into a watched run.
"""

import random
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

FAKE_GROUP_MODULE = "torch.testing._internal.distributed.fake_pg"
# Functional collectives reach the group without going through Python. Asking torch for them takes 15 ms.
COLLECTIVE_OPERATORS = {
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

Wrap = Callable[[Any], Any]


def fake_store() -> Any:
    """For `init_process_group("fake")`, a backend that this import registers."""
    from torch.testing._internal.distributed.fake_pg import FakeStore

    return FakeStore()


def wrap_collective_operators(wrap: Wrap) -> None:
    import torch

    for space, names in COLLECTIVE_OPERATORS.items():
        for packet in filter(None, (getattr(getattr(torch.ops, space), name, None) for name in names)):
            for operator in (packet, packet.default):
                operator._op = wrap(operator._op)


def choose_backend_of_new_groups(choose: Wrap) -> None:
    """`choose` is given the backend that was asked for."""
    import torch.distributed as dist

    c10d: Any = dist.distributed_c10d
    usual = c10d._new_process_group_helper

    def new_group(size: int, rank: int, ranks: Any, backend: Any, *args: Any, **kwargs: Any) -> Any:
        return usual(size, rank, ranks, choose(backend), *args, **kwargs)

    c10d._new_process_group_helper = new_group


def new_worker_info(number: int, count: int, base_seed: int, dataset: Any) -> Any:
    from torch.utils.data._utils.worker import WorkerInfo

    return WorkerInfo(id=number, num_workers=count, seed=base_seed + number, dataset=dataset)


def set_worker_info(info: Any) -> None:
    """What `get_worker_info()` gives from now on."""
    from torch.utils.data._utils import worker

    worker._worker_info = info


def seed_as_worker(info: Any) -> None:
    """Seeds the global generators as a DataLoader does in that worker."""
    import numpy as np
    import torch
    from torch.utils.data._utils import worker

    numpy_seed: Any = worker._generate_state
    random.seed(info.seed)
    torch.default_generator.manual_seed(info.seed)
    np.random.seed(numpy_seed(info.seed - info.id, info.id))


def worker_error(number: int) -> Any:
    """The error being handled, as a worker sends it. Its `reraise()` raises it as a DataLoader does."""
    from torch._utils import ExceptionWrapper

    return ExceptionWrapper(where=f"in DataLoader worker process {number}")  # type: ignore[no-untyped-call]


def let_loaders_watch_their_own() -> None:
    """torch raises a DataLoader worker's death from a signal handler: in the checker's code, or a later case.

    Without the handler, the loader that waits for the worker notices, and it is made to look more often.
    """
    with suppress(KeyError, AttributeError):  # there is no torch, or it has changed
        loaders = sys.modules["torch.utils.data.dataloader"]
        kinds = [loaders._BaseDataLoaderIter]
        for kind in kinds:
            kinds += kind.__subclasses__()
            if (waits := vars(kind).get("_try_get_data")) and len(waits.__defaults__ or ()) == 1:
                waits.__defaults__ = (0.05,)
        # A loader that the collector frees has lost its queues, and waits this long for each worker to end.
        loaders._utils.MP_STATUS_CHECK_INTERVAL = 0.25
        loaders._utils.signal_handling._SIGCHLD_handler_set = True
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def dispatch_mode() -> Any:
    """The base of a class whose `__torch_dispatch__` sees every operator while it is entered."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Mode(TorchDispatchMode):  # type: ignore[no-untyped-call]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # or the first operator imports torch's compiler, which takes seconds

    return Mode
