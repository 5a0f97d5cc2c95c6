"""Measure what one subject costs to build and to iterate."""

import gc
import sys
import time
import tracemalloc
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from ..cases.case import Case
from ..errors import CannotCheck
from ..probe.journal import Journal
from ..probe.probe import Probe
from ..probe.protocols import offers_of
from ..probe.record import Crash
from ..probe.setup import Setup
from ..runtime.inputs import StandIn
from ..runtime.refusals import Refused

TRIES, BUDGET = 5, 0.5  # a time is the least of this many tries, or of those begun within this many seconds


class Trial:
    """This is one workload, ready to measure. Its arguments are made beforehand, and count in no figure."""

    def __init__(self, case: Case) -> None:
        # The probe writes values out as source. Millions of labels go in by name instead.
        given = case.config.given
        large = {key: given[key] for key in given if isinstance(given[key], list) or key == "labels"}
        setup = Setup(case.binding, Journal(timeout=0))
        setup.names.update({f"given_{key}": value for key, value in large.items()}, StandIn=_Streamed)
        probe = Probe(setup, case.but(**{key: _Name(f"given_{key}") for key in large}))
        probe.rank = 0
        probe.seed_globals()
        try:
            self._call = compile(probe.prepare().source, "<workload>", "eval")
        except (Crash, Refused) as stop:
            raise (stop.error if isinstance(stop, Crash) else stop.__cause__ or stop) from None
        self._names = probe.record.names
        sampler = self.build()
        protocol = offers_of(sampler, from_helper=False).protocol
        if protocol.no_passes:
            raise CannotCheck(f"{case.binding.subject.name} builds a {type(sampler).__name__}, not a sampler")
        self.open: Callable[[Any], Iterator[Any]] = eval(
            "lambda sampler: " + protocol.open.format(sampler="sampler", n=case.n), self._names
        )
        endless = case.binding.promises.length == "endless"
        self.steps: int = -(-case.n // case.batch_size) if endless else sys.maxsize
        # Taking a step also fills caches and does late imports, which are not the sampler's cost.
        if not list(islice(self.open(sampler), 1)):
            raise CannotCheck(f"a pass of {case.binding.subject.name} over {case.n:,} rows yields nothing")

    def build(self) -> Any:
        return eval(self._call, self._names)

    def one_pass(self, sampler: Any) -> None:
        deque(islice(self.open(sampler), self.steps), maxlen=0)

    def peak_bytes(self) -> int:
        return self._memory()[1]

    def retained_bytes(self) -> int:
        return self._memory()[0]

    def _memory(self) -> tuple[int, int]:
        """Return the bytes that building and one pass retain, and their peak."""
        if "torch" not in sys.modules:
            return self._traced()
        from ..runtime.tensors import TracedTensors

        with TracedTensors() as tensors:
            # torch keeps some kilobytes for each operator that it first shows to Python.
            next(self.open(self.build()))
            for _ in range(2):
                known = len(tensors.operators)
                tensors.leave_out_existing()
                figures = self._traced()
                if len(tensors.operators) == known:
                    break
        return figures

    def _traced(self) -> tuple[int, int]:
        gc.collect()
        tracemalloc.start()
        try:
            sampler = self.build()
            self.one_pass(sampler)
            gc.collect()
            return tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()

    def build_seconds(self) -> float:
        return least_seconds(self.build)

    def first_batch_seconds(self) -> float:
        times: list[float] = []
        gc.collect()
        began = time.process_time()
        while not times or (len(times) < TRIES and time.process_time() - began < BUDGET):
            # A new sampler each time: a second try would find whatever the first had put off and then kept.
            sampler = self.build()
            opened = time.process_time()
            next(self.open(sampler))
            times.append(time.process_time() - opened)
            del sampler
        return min(times)

    def pass_seconds(self) -> float:
        sampler = self.build()
        return least_seconds(lambda: self.one_pass(sampler))


def least_seconds(action: Callable[[], object], tries: int = TRIES, budget: float = BUDGET) -> float:
    """Return the least CPU time of a few tries, since other work on the machine only ever adds to it.

    No new try begins once `budget` seconds are spent.
    """
    times: list[float] = []
    gc.collect()
    while len(times) < tries and sum(times) < budget:
        began = time.process_time()
        action()
        times.append(time.process_time() - began)
    return min(times)


class _Name(str):
    """This is a variable's name, which the probe writes into source without quotes."""

    def __repr__(self) -> str:
        return str(self)


class _Streamed(StandIn):
    """This is an inner sampler that holds no rows, so that a wrapper is charged only with its own memory."""

    def __iter__(self) -> Iterator[Any]:
        rows, size = self.data_source, self._batch_size
        return (list(rows[i * size : (i + 1) * size]) for i in range(len(self))) if size else iter(rows)
