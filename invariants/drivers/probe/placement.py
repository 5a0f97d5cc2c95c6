"""Where passes run: in this process, on real ranks, or in other interpreters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .handles import Sampler, Steps
from .probe import Probe
from .record import Crash
from .value import Value

SECONDS_TO_START = 120
ONE_EPOCH_ABOVE = 2000  # rows


@dataclass(frozen=True)
class Epoch:
    lengths: list[Value[Any]]
    passes: list[Steps]  # one for each rank
    context: str = ""


def observe(probe: Probe) -> list[Epoch]:
    """Two epochs on every rank: made once for a case, and read by all the invariants of one pass."""
    memo, identity = probe.setup.memo, probe.case.config.identity
    if memo.get("observed case") != identity:
        memo["observed case"] = None
        seen = (
            _in_processes(probe)
            if probe.setup.real_ranks
            else [_two_epochs(each) for each in probe.build_ranks()]
        )
        memo.update({"observed case": identity, "seen": seen, "record": probe.record})
    probe.record = record = memo["record"].copy()
    return [
        Epoch(
            [Value(rank[epoch][0], record) for rank in memo["seen"]],
            [Steps(rank[epoch][1], record) for rank in memo["seen"]],
            "in the second epoch, " if epoch else "",
        )
        for epoch in range(len(memo["seen"][0]))
    ]


def _two_epochs(sampler: Sampler) -> list[tuple[str, str]]:
    sampler.validate()
    epochs = [(str(sampler.length()), str(sampler.full_pass()))]
    # The second pass of an endless sampler follows an abandoned one, which has its own invariant.
    if sampler.case.binding.promises.length != "endless" and (sampler.case.n or 0) <= ONE_EPOCH_ABOVE:
        sampler.set_epoch(1)
        epochs.append((str(sampler.length()), str(sampler.full_pass())))
    return epochs


def elsewhere(probe: Probe, calls: Callable[[Probe], Any]) -> Value[str]:
    """The code that makes these calls in another interpreter, and leaves what they return in `result`."""
    body = probe.sketch()
    body.record.run(f"result = {calls(body)!s}")
    return probe.record.assign("code", _multiline(probe.standalone("\n".join(body.record.lines))))


def _in_processes(probe: Probe) -> list[list[tuple[str, str]]]:
    record, world_size, epochs = probe.record, probe.case.world_size, list[tuple[str, str]]()

    def on_each_rank(body: Probe) -> str:
        body.rank = Value("rank", body.record)
        epochs.extend(_two_epochs(body.build()))
        return f"[{', '.join(f'({length}, {steps})' for length, steps in epochs)}]"

    code = elsewhere(probe, on_each_rank)
    record.patience = SECONDS_TO_START
    try:
        record.run(f"start_ranks({world_size}, setup={probe.standalone(probe.binding.reference)!r})")
    except Crash as crash:
        probe.skip(f"real ranks could not be started: {crash.error}")
    record.patience = 0
    results = record.assign("results", f"in_interpreters('rank', [{code}] * {world_size})")
    return [
        [(f"{results}[{rank}][{epoch}][0]", f"{results}[{rank}][{epoch}][1]") for epoch in range(len(epochs))]
        for rank in range(world_size)
    ]


def _multiline(code: str) -> str:
    """A string literal with a line of the script for each line of `code`."""
    return "(\n" + "".join(f"    {line!r}\n" for line in code.splitlines(keepends=True)) + ")"
