"""Every private name of torch that the project uses, so that a new torch breaks one file.

It imports nothing heavy until a function is called, since it is also loaded into a watched run.
"""

import random
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

WORKER_MODULE = "torch.utils.data._utils.worker"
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


def wrap_fetchers(wrap: Callable[[Any, bool], Any]) -> None:
    """`wrap` is given the `fetch(self, indices)` that makes a batch, and whether it is of a stream.

    Its `self` has the `dataset` and the `collate_fn` of one worker.
    """
    from torch.utils.data._utils import fetch

    kinds: dict[Any, bool] = {fetch._MapDatasetFetcher: False, fetch._IterableDatasetFetcher: True}
    for kind, is_stream in kinds.items():
        kind.fetch = wrap(kind.fetch, is_stream)


def dispatch_mode() -> Any:
    """The base of a class whose `__torch_dispatch__` sees every operator while it is entered."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Mode(TorchDispatchMode):  # type: ignore[no-untyped-call]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # or the first operator imports torch's compiler, which takes seconds

    return Mode


def loader_classes() -> tuple[Any, Any]:
    """The base of every DataLoader's iterator, and the class whose `create_fetcher` begins a pass."""
    loaders = sys.modules["torch.utils.data.dataloader"]
    return loaders._BaseDataLoaderIter, loaders._DatasetKind


class LoaderIterator:
    """A view of what `iter(loader)` gave, be it torch's or torchdata's."""

    RESET, NEXT_INDEX, NEXT_BATCH = "_reset", "_next_index", "_next_data"

    def __init__(self, iterator: Any) -> None:
        self.iterator = iterator

    @property
    def collate(self) -> Any:
        return self.iterator._collate_fn

    @collate.setter
    def collate(self, function: Any) -> None:
        self.iterator._collate_fn = function

    @property
    def is_batched(self) -> bool:
        return bool(self.iterator._auto_collation)

    @property
    def sampler(self) -> Any:
        return self.iterator._index_sampler

    @property
    def indices(self) -> Any:
        return self.iterator._sampler_iter

    @property
    def next_task(self) -> int:
        """The number under which the next index goes to a worker."""
        return getattr(self.iterator, "_send_idx", 0)

    def awaits(self, task: int) -> bool:
        return task in getattr(self.iterator, "_task_info", ())

    @property
    def class_that_delivers(self) -> type:
        """The first that implements NEXT_BATCH. Its subclasses may work on what it gives."""
        return [each for each in type(self.iterator).__mro__ if self.NEXT_BATCH in vars(each)][-2]

    @property
    def is_plain(self) -> bool:
        """No code but torch's handles a batch on its way from a worker."""
        names = self.NEXT_BATCH, "_process_data", "_get_data", "_try_get_data"
        methods = (getattr(self.iterator, name, None) for name in names)
        return all(each and each.__module__.startswith(("torch.", "torchdata.")) for each in methods)


def process_groups() -> list[Any]:
    return list(sys.modules["torch.distributed.distributed_c10d"]._world.pg_map)


def ranks_of_groups() -> list[list[int]]:
    """Of each process group that this rank is in."""
    groups = sys.modules["torch.distributed.distributed_c10d"]._world.pg_group_ranks
    return [list(each) for each in sorted({tuple(sorted(each)) for each in groups.values()})]


def leading_sizes(losses: Any, most_nodes: int = 200) -> list[int]:
    """The first dimension of each activation that a backward pass will go through."""
    nodes = [
        getattr(each, "grad_fn", None) for each in (losses if type(losses) in (list, tuple) else [losses])
    ]
    sizes: set[int] = set()
    for node in islice(filter(None, nodes), most_nodes):
        nodes += [each for each, _ in node.next_functions if each not in nodes]
        if node.name() not in ("torch::autograd::AccumulateGrad", "TBackward0"):  # those are of weights
            with suppress(AttributeError, RuntimeError):  # a nested tensor has no shape
                sizes.update(size for each in node._input_metadata for size in each.shape[:1])
    return sorted(each for each in sizes if type(each) is int)


def has_sharded_modules() -> bool:
    """Whether FSDP, in either of its forms, holds a model."""
    return bool(getattr(sys.modules.get("torch.distributed._composable_state"), "_module_state_mapping", ()))
