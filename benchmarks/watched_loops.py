"""The loops that benchmarks/watch.py runs, with and without the recorder."""

import atexit
import json
import os
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

from samplercheck.invariants.runtime.torch_private import fake_store

BATCH, STEP_SECONDS = 64, 0.01


def points(n: int) -> TensorDataset:
    return TensorDataset(torch.randn(n, 16), torch.randint(2, (n,)))


class Images(IterableDataset[torch.Tensor]):
    def __iter__(self) -> Iterator[torch.Tensor]:
        return (torch.rand(3, 512, 512) for _ in range(40))


def training_step() -> Callable[[Any], None]:
    model = torch.nn.Linear(16, 2)

    def step(batch: Any) -> None:
        until = time.process_time() + STEP_SECONDS
        while time.process_time() < until:
            pass
        model(batch[0]).sum().backward()

    return step


def take_turns(loop: str) -> None:
    """One epoch for each line of input, answered with its CPU time."""
    data: Any = Images() if loop == "images" else points(100 * BATCH if loop == "training" else 50_000)
    data = list(zip(*data.tensors, strict=True)) if loop == "list" else data
    loader = DataLoader(data, 8 if loop == "images" else BATCH, shuffle=loop != "images")
    step = training_step() if loop == "training" else lambda _: None
    for _ in sys.stdin:
        began = time.process_time()
        for batch in loader:
            step(batch)
        print(time.process_time() - began, flush=True)


def laps(count: int) -> dict[str, float]:
    loader = DataLoader(points(1000), 8, sampler=list(range(1000)) * 10 * count)
    began = time.process_time()
    for _ in loader:
        pass
    seconds = time.process_time() - began
    tracemalloc.start()
    for _ in loader:
        pass
    return {"seconds": seconds, "held": tracemalloc.get_traced_memory()[1]}


class Rows(TensorDataset):
    def __getitems__(self, rows: list[int]) -> list[int]:
        return rows


def ranks(n: int, world_size: int) -> dict[str, float]:
    """One epoch on each rank in turn, each in a process of its own, with a fake process group."""
    data, order = Rows(torch.rand(n, 4)), torch.randperm(n)
    store = fake_store()
    for rank in range(world_size):
        if not os.fork():
            dist.init_process_group("fake", store=store, rank=rank, world_size=world_size)
            weight = torch.ones((), requires_grad=True)
            batches = order[rank::world_size][: n // world_size].split(BATCH)
            for _ in DataLoader(data, batch_sampler=[each.tolist() for each in batches], collate_fn=len):
                weight.backward()
            atexit._run_exitfuncs()  # the recorder's, without the seconds that unloading torch takes
            os._exit(0)
        os.wait()
    return {}


if __name__ == "__main__":
    torch.set_num_threads(1)
    name, *numbers = sys.argv[1:]
    if numbers:
        print(json.dumps({"laps": laps, "ranks": ranks}[name](*map(int, numbers))))
    else:
        take_turns(name)
