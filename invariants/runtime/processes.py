"""Set up a process: its process group, its DataLoader workers, and its limits."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .memory import process_bytes
from .passes import read_request, take
from .refusals import Refused, any_error


def join_real_group(rank: int, world_size: int, folder: str) -> None:
    """Join a gloo group on loopback, whose ranks meet in this folder."""
    import torch.distributed as dist

    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group("gloo", Path(folder, "meeting").as_uri(), world_size=world_size, rank=rank)
    dist.barrier()


def in_workers(sampler: Any, n_obs: int, epoch: int) -> list[Any]:
    """Give an epoch's steps, from two DataLoader workers that each run the sampler."""
    from torch.utils.data import DataLoader, IterableDataset

    class Requests(IterableDataset):  # type: ignore[type-arg]
        def __iter__(self) -> Any:
            try:
                yield take(iter(sampler.sample(n_obs)), read=read_request, refusal=any_error)
            except Refused:
                yield "refused"

    loader = DataLoader(
        Requests(), None, num_workers=2, collate_fn=lambda steps: steps, multiprocessing_context="fork"
    )
    if hasattr(sampler, "set_epoch"):
        sampler.set_epoch(epoch)
    if "refused" in (shares := list(loader)):
        raise Refused
    return [step for share in shares for step in share]


@contextmanager
def starting_by(method: str) -> Iterator[None]:
    """Make this the way in which a DataLoader starts its workers."""
    usual = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method(method, force=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(usual, force=True)


def limit_memory(extra_bytes: int) -> None:
    import resource

    if in_use := process_bytes("VmData"):  # or the limit would count what is there already
        hard, wanted = resource.getrlimit(resource.RLIMIT_DATA)[1], in_use + extra_bytes
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (wanted if hard < 0 else min(wanted, hard), hard))


def openmp_runtimes() -> list[Any]:
    """List the OpenMP runtimes that are loaded. torch and scikit-learn each bring their own."""
    with suppress(OSError):  # a quick look spares most samplers the search
        if not re.search(rb"/lib[gi]?omp", Path("/proc/self/maps").read_bytes()):
            return []
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="openmp").lib_controllers)


def use_one_thread(runtimes: list[Any]) -> None:
    """Limit OpenMP to one thread: the others do not survive a fork, and would be awaited for ever."""
    for runtime in runtimes:
        runtime.set_num_threads(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def lead_group(lifeline: tuple[int, int]) -> None:
    """Put this child, and all that it will start, in a group that can be killed and leave nothing behind.

    On Linux the kernel kills it once the parent's end of the pipe `lifeline` closes, however the parent ends.
    """
    import fcntl
    from multiprocessing import util

    os.setpgid(0, 0)
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(lifeline[0], fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(lifeline[0], fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline[0], fcntl.F_SETFL, os.O_ASYNC)
    os.close(lifeline[1])

    def spawn(path: Any, arguments: Any, descriptors: Any) -> int:
        # The tracker unlinks shared memory and semaphores once their users are dead, so it must outlive them.
        if "multiprocessing.resource_tracker" in str(arguments):
            return subprocess.Popen(arguments, executable=path, pass_fds=descriptors, process_group=0).pid
        return usual(path, arguments, descriptors)

    usual, util.spawnv_passfds = util.spawnv_passfds, spawn  # type: ignore[assignment]
