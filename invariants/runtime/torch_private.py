"""Every private name of torch that the project uses is here, so that a new torch breaks one file.

It imports nothing heavy until a function is called, since it is also loaded into a watched run.
"""

import random
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import repeat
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
    """Make the store for `init_process_group("fake")`, a backend that this import registers."""
    from torch.testing._internal.distributed.fake_pg import FakeStore

    return FakeStore()


def wrap_collective_operators(wrap: Wrap) -> None:
    import torch

    for space, names in COLLECTIVE_OPERATORS.items():
        for packet in filter(None, (getattr(getattr(torch.ops, space), name, None) for name in names)):
            for operator in (packet, packet.default):
                operator._op = wrap(operator._op)


def choose_backend_of_new_groups(choose: Wrap) -> None:
    """Let `choose` replace the backend that each new process group asks for."""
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
    """Set what `get_worker_info()` gives from now on."""
    from torch.utils.data._utils import worker

    worker._worker_info = info


def seed_as_worker(info: Any) -> None:
    """Seed the global generators as a DataLoader does in that worker."""
    import numpy as np
    import torch
    from torch.utils.data._utils import worker

    numpy_seed: Any = worker._generate_state
    random.seed(info.seed)
    torch.default_generator.manual_seed(info.seed)
    np.random.seed(numpy_seed(info.seed - info.id, info.id))


def worker_error(number: int) -> Any:
    """Give the error being handled, as a worker sends it. Its `reraise()` raises it as a DataLoader does."""
    from torch._utils import ExceptionWrapper

    return ExceptionWrapper(where=f"in DataLoader worker process {number}")  # type: ignore[no-untyped-call]


class IndexedPass:
    """This is what a DataLoader does in its own process as it begins a pass over an indexed dataset."""

    def __init__(self, loader: Any) -> None:
        base, kinds, _ = loader_classes()
        self._iterator = base(loader)
        self._iterator._reset(loader, first_iter=True)
        self.n_workers, self.base_seed = loader.num_workers, self._iterator._base_seed
        self.fetcher = kinds.create_fetcher(
            kinds.Map, loader.dataset, loader._auto_collation, loader.collate_fn, loader.drop_last
        )

    @staticmethod
    def is_plain(loader: Any) -> bool:
        """Say whether a loader has forked workers that last one pass, and run only its dataset's code."""
        is_indexed = loader._dataset_kind == loader_classes()[1].Map
        is_set_up = loader.worker_init_fn or loader.persistent_workers or loader.multiprocessing_context
        return bool(loader.num_workers and is_indexed and not is_set_up and getattr(loader, "in_order", True))

    def draw(self, count: int) -> list[Any]:
        """Give the indices of so many batches, or of as many as are left."""
        return list(map(next, repeat(self._iterator._sampler_iter, count)))


@contextmanager
def replacing_passes(begin: Callable[[Any], Iterator[Any] | None]) -> Iterator[None]:
    """Let `begin` make the iterator of a DataLoader's pass. Where it gives None, torch makes it."""
    kind = sys.modules["torch.utils.data"].DataLoader
    usual = kind._get_iterator
    kind._get_iterator = lambda loader: begin(loader) or usual(loader)
    try:
        yield
    finally:
        kind._get_iterator = usual


def let_loaders_watch_their_own() -> None:
    """Remove the signal handler from which torch raises a worker's death, in whatever code runs.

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
    """Give the base of a class whose `__torch_dispatch__` sees every operator while it is entered."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Mode(TorchDispatchMode):  # type: ignore[no-untyped-call]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # or the first operator imports torch's compiler, which takes seconds

    return Mode


def loader_classes() -> tuple[Any, Any, list[Any]]:
    """Give the base of every loader's iterator, the class whose `create_fetcher` begins a pass, and the
    fetchers."""
    loaders = sys.modules["torch.utils.data.dataloader"]
    fetchers = [loaders._utils.fetch._MapDatasetFetcher, loaders._utils.fetch._IterableDatasetFetcher]
    return loaders._BaseDataLoaderIter, loaders._DatasetKind, fetchers


def index_sampler(loader: Any) -> Any:
    """Give what `loader._index_sampler` would, which a subclass may have made code of its own."""
    own = vars(loader)
    return own["sampler"] if own.get("batch_sampler") is None else own["batch_sampler"]


class LoaderIterator:
    """This is a view of what `iter(loader)` gave, be it torch's or torchdata's."""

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
    def indices(self) -> Any:
        return self.iterator._sampler_iter

    @property
    def next_task(self) -> int:
        """Give the number under which the next index goes to a worker."""
        return getattr(self.iterator, "_send_idx", 0)

    def awaits(self, task: int) -> bool:
        return task in getattr(self.iterator, "_task_info", ())

    @property
    def class_that_delivers(self) -> type:
        """Give the first class that implements NEXT_BATCH. Its subclasses may work on the result."""
        return [base for base in type(self.iterator).__mro__ if self.NEXT_BATCH in vars(base)][-2]

    @property
    def is_plain(self) -> bool:
        """Say whether no code but torch's handles a batch on its way from a worker."""
        names = self.NEXT_BATCH, "_process_data", "_get_data", "_try_get_data"
        methods = (getattr(self.iterator, name, None) for name in names)
        return all(method and method.__module__.startswith(("torch.", "torchdata.")) for method in methods)


def process_groups() -> list[Any]:
    return list(sys.modules["torch.distributed.distributed_c10d"]._world.pg_map)


def forget_process_groups() -> list[Any]:
    """Drop every group from torch's tables without closing it, and give the groups."""
    c10d = sys.modules["torch.distributed.distributed_c10d"]
    groups = process_groups()
    c10d._world.pg_map.clear()
    c10d._world.pg_names.clear()
    c10d.GroupMember.WORLD = None
    return groups


def group_announcer() -> tuple[Any, str]:
    """Give the module and the name of the function that is handed each new default process group."""
    return sys.modules["torch.distributed.distributed_c10d"], "_update_default_pg"


def count_of_collectives() -> int:
    """Give how many collectives this rank has begun, in all of its groups that count them."""
    total = 0
    for group in process_groups() if "torch.distributed.distributed_c10d" in sys.modules else ():
        with suppress(RuntimeError, AttributeError):
            total += group._get_sequence_number_for_group()
    return total


def is_sharded(parameter: Any) -> bool:
    """Say whether FSDP's wrapper class or DeepSpeed holds only a part of this parameter between calls."""
    return bool(vars(parameter).keys() & {"_fsdp_flattened", "_is_flat_param", "ds_tensor"})


def wrap_backward_engine(hook: Callable[..., Any], mark: Wrap) -> None:
    """Send every backward pass through `hook`, be it of `backward`, `grad`, `torch.func` or Megatron."""
    variable = sys.modules["torch"].autograd.Variable
    engine = variable._execution_engine

    class Engine(type(engine)):  # type: ignore[misc]
        @mark
        def run_backward(self, *arguments: Any, **options: Any) -> Any:
            return hook(engine.run_backward, *arguments, **options)

    variable._execution_engine = Engine()


def after_optimizer_steps(hook: Callable[..., Any]) -> None:
    sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(hook)


def compiler_switch() -> Callable[[Any], Any]:
    """Give the function that sets what `torch.compile` does with this thread's frames, and gives the old."""
    return sys.modules["torch"]._C._dynamo.eval_frame.set_eval_frame  # type: ignore[no-any-return]


def never_compile(code: Any) -> None:
    """Have `torch.compile` pass over frames of this code. Importing its Python part would take seconds."""
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    if hasattr(frames, "set_code_exec_strategy"):
        actions = frames._FrameAction
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(actions.SKIP, actions.DEFAULT))
    else:
        frames.skip_code(code)


def is_in_backward() -> bool:
    """Say whether this thread works on a backward pass, be it the caller's or one of autograd's own."""
    return bool(sys.modules["torch"]._C._current_graph_task_id() != -1)


def without_torch_functions() -> Any:
    """Give a context in which no `__torch_function__` runs, of a subclass of Tensor or of a mode."""
    return sys.modules["torch"]._C.DisableTorchFunction()


def without_dispatch_modes() -> Any:
    """Give a context in which operators pass by any mode, such as the one that counts them for
    checkpointing."""
    return sys.modules["torch"]._C._DisableTorchDispatch()
