"""The loops that benchmarks/watch.py runs, with and without the recorder."""

import json
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

BATCH, STEP_SECONDS = 64, 0.01
WINDOWS, LENGTH = 12, 1024  # of a batch of tokens
GPU_WIDTH = 3072  # with which a step takes about 10 ms on an H100
RARE = 100  # a bare loader has a backward pass after so many batches


def points(n: int) -> TensorDataset:
    return TensorDataset(torch.randn(n, 16), torch.randint(2, (n,)))


class Images(IterableDataset[torch.Tensor]):
    def __iter__(self) -> Iterator[torch.Tensor]:
        return (torch.rand(3, 512, 512) for _ in range(40))


def busy_step() -> None:
    until = time.process_time() + STEP_SECONDS
    while time.process_time() < until:
        pass


def trainer(model: torch.nn.Module) -> Callable[[torch.Tensor], None]:
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def step(batch: torch.Tensor) -> None:
        model(batch).sum().backward()
        optimizer.step()

    return step


def windows(steps: int) -> Iterator[torch.Tensor]:
    """Gives random windows of a file of tokens, with no loader."""
    with tempfile.NamedTemporaryFile() as file:
        tokens = np.memmap(file.name, np.uint16, "w+", shape=2**22)
        tokens[:] = np.random.default_rng().integers(50_000, size=len(tokens), dtype=np.uint16)
        for _ in range(steps):
            starts = torch.randint(len(tokens) - LENGTH, (WINDOWS,)).tolist()
            yield torch.stack([torch.from_numpy(tokens[at : at + LENGTH].astype(np.int64)) for at in starts])


def epoch_of(loop: str) -> Callable[[], None]:
    if loop == "memmap":
        step, batches = trainer(torch.nn.Embedding(50_000, 1)), windows(10**6)
        return lambda: _run(islice(batches, 50), lambda batch: (busy_step(), step(batch)))
    if loop == "images":
        return lambda: _run(DataLoader(Images(), 8), lambda _: None)
    data: Any = points(50 * BATCH if loop == "training" else 50_000)
    loader = DataLoader(
        list(zip(*data.tensors, strict=True)) if loop == "list" else data, BATCH, shuffle=True
    )  # type: ignore[arg-type]
    step, steps = trainer(torch.nn.Linear(16, 2)), count()
    if loop == "training":
        return lambda: _run(loader, lambda batch: (busy_step(), step(batch[0])))
    return lambda: _run(loader, lambda batch: next(steps) % RARE or step(batch[0]))


def epoch_on_gpu(loop: str) -> Callable[[], None]:
    """Give an epoch that never waits for the device. It takes as long as the slower of the two does."""
    layers = [torch.nn.Linear(GPU_WIDTH, GPU_WIDTH) for _ in range(8)]
    if loop == "gpu-memmap":
        model, feed = torch.nn.Sequential(torch.nn.Embedding(50_000, GPU_WIDTH), *layers), windows(10**6)
        step = trainer(model.cuda().bfloat16())
        return lambda: _run(islice(feed, 50), lambda x: step(x.pin_memory().cuda(non_blocking=True)))
    loader = DataLoader(points(50 * BATCH), BATCH, shuffle=True, pin_memory=True)
    if loop == "gpu-small":
        step = trainer(torch.nn.Linear(16, 2).cuda())
    else:
        widen = [torch.nn.Linear(16, 192 * GPU_WIDTH), torch.nn.Unflatten(1, (192, GPU_WIDTH))]
        step = trainer(torch.nn.Sequential(*widen, *layers).cuda().bfloat16())
    dtype = torch.float32 if loop == "gpu-small" else torch.bfloat16
    return lambda: _run(loader, lambda batch: step(batch[0].cuda(non_blocking=True).to(dtype)))


def _run(batches: Iterable[Any], step: Callable[[Any], Any]) -> None:
    for batch in batches:
        step(batch)


def take_turns(loop: str) -> None:
    """Runs one epoch for each line of input, and answers with its CPU time, or on a GPU its duration."""
    is_on_gpu = loop.startswith("gpu")
    epoch, clock = (epoch_on_gpu(loop), _time_of_gpu) if is_on_gpu else (epoch_of(loop), time.process_time)
    for _ in sys.stdin:
        began = clock()
        epoch()
        print(clock() - began, flush=True)


def _time_of_gpu() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def tokens(steps: int) -> dict[str, float]:
    _run(windows(steps), trainer(torch.nn.Embedding(50_000, 1)))
    return {"tokens": steps * WINDOWS * LENGTH}


def laps(n_laps: int) -> dict[str, float]:
    loader = DataLoader(points(1000), 8, sampler=list(range(1000)) * 10 * n_laps)
    began = time.process_time()
    for _ in loader:
        pass
    seconds = time.process_time() - began
    tracemalloc.start()
    for _ in loader:
        pass
    return {"seconds": seconds, "held": tracemalloc.get_traced_memory()[1]}


def indexed(rows: int) -> dict[str, float]:
    """Trains on some rows of a dataset whose indices take three bytes."""
    data, step = points(13_000_000), trainer(torch.nn.Linear(16, 2))
    _run(islice(DataLoader(data, BATCH, shuffle=True), rows // BATCH), lambda batch: step(batch[0]))
    return {"rows": rows}


if __name__ == "__main__":
    torch.set_num_threads(1)
    name, *numbers = sys.argv[1:]
    if numbers:
        print(json.dumps({"laps": laps, "indexed": indexed, "tokens": tokens}[name](*map(int, numbers))))
    else:
        take_turns(name)
