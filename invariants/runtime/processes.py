"""Other processes: simulated and real ranks, other interpreters, DataLoader workers."""

import gc
import multiprocessing
import os
import pickle
import re
import select
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .memory import process_bytes
from .passes import read_request, take
from .refusals import Refused, any_error
from .torch_private import fake_store, process_groups

OTHER_HASH_SEED = "other hash seed"  # the purpose of the interpreters of cross-process
INTERPRETERS: dict[tuple[str, int], Any] = {}
SERVE = """
import os, pickle, sys, traceback
orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
names = sys.modules["__main__"].__dict__
while orders.peek(1):
    sys.path[:], code = pickle.load(orders)
    try:
        exec(code, names)
        answer = "result", names.pop("result", None)
    except BaseException as error:
        kind = "refused" if type(error).__name__ == "Refused" else "error"
        answer = kind, traceback.format_exception_only(error)[-1].strip()
    pickle.dump(answer, answers)
    answers.flush()
"""


class FailedElsewhere(RuntimeError):
    """Code that another interpreter was running raised an error, or ended it."""


def join_group(rank: int, world_size: int) -> None:
    import torch.distributed as dist

    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group("fake", store=fake_store(), rank=rank, world_size=world_size)
    sys.excepthook = sys.__excepthook__  # torch wraps it once more each time


def join_real_group(rank: int, world_size: int, folder: str) -> None:
    """Join a gloo group on loopback, whose ranks meet in this folder."""
    import torch.distributed as dist

    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group("gloo", Path(folder, "meeting").as_uri(), world_size=world_size, rank=rank)
    dist.barrier()


def start_interpreter(number: int, stderr: int | None = None) -> Any:
    """Start an interpreter that serves code, with a PYTHONHASHSEED of its own."""
    settings = {"PYTHONHASHSEED": str(number + 1), "OMP_NUM_THREADS": "1"}
    command, pipe = [sys.executable, "-c", SERVE], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr, env=os.environ | settings)


def send_to_interpreter(process: Any, code: str) -> Any:
    pickle.dump((sys.path, code), process.stdin)
    process.stdin.flush()
    return process.stdout


def in_interpreters(purpose: str, codes: list[str]) -> list[Any]:
    """Run each code in its own interpreter, all at once, and gives each one's `result`. They stay alive."""
    waiting = {}
    for index, code in enumerate(codes):
        if (purpose, index) not in INTERPRETERS:
            INTERPRETERS[purpose, index] = start_interpreter(index)
        waiting[send_to_interpreter(INTERPRETERS[purpose, index], code)] = index
    answers, failed = {}, False
    # Once one has failed, the others may be waiting for it in a collective.
    while waiting and (ready := select.select(list(waiting), [], [], 1 if failed else None)[0]):
        index = waiting.pop(ready[0])
        try:
            answers[index] = pickle.load(ready[0])
        except EOFError:
            answers[index] = "death", f"its process ended with status {INTERPRETERS[purpose, index].wait()}"
        failed |= answers[index][0] != "result"
    deaths = [index for index in answers if answers[index][0] == "death"]
    if waiting or deaths:
        end_interpreters(purpose)
    for index in deaths or answers:
        if answers[index][0] == "refused":
            raise Refused
        if answers[index][0] != "result":
            raise FailedElsewhere(f"{purpose} {index} failed: {answers[index][1]}")
    return [answers[index][1] for index in range(len(codes))]


def end_interpreters(purpose: str) -> None:
    for key in [key for key in INTERPRETERS if key[0] == purpose]:
        INTERPRETERS[key].kill()
        INTERPRETERS.pop(key).wait()


def leave_groups() -> bool:
    """Leave every process group, and say whether they are gone. Code may have kept one."""
    import torch.distributed as dist

    groups = [weakref.ref(group) for group in process_groups()]
    if dist.is_initialized():
        dist.destroy_process_group()
    if any(group() for group in groups):
        gc.collect()
    return not any(group() for group in groups)


def start_ranks(world_size: int, setup: str) -> None:
    """Start real processes in one gloo group on loopback. A group of this size that is up is kept."""
    processes = [INTERPRETERS.get(("rank", rank)) for rank in range(world_size)]
    if all(getattr(process, "world_size", None) == world_size for process in processes):
        return
    leave = f"from {__name__} import leave_groups\nresult = leave_groups()"
    if any(processes) and not all(in_interpreters("rank", [leave] * world_size)):
        end_interpreters("rank")
    with tempfile.TemporaryDirectory() as folder:
        join = f"from {__name__} import join_real_group\njoin_real_group(rank, {world_size}, {folder!r})"
        in_interpreters("rank", [f"{setup}\nrank = {rank}\n{join}" for rank in range(world_size)])
    for rank in range(world_size):
        INTERPRETERS["rank", rank].world_size = world_size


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
