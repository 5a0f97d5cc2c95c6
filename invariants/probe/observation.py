"""Two epochs on every rank: made once for a case, and read by all the invariants of one pass."""

from dataclasses import dataclass

from .handles import Sampler, Steps
from .probe import Probe
from .record import Value

SECONDS_TO_START = 120
ONE_EPOCH_ABOVE = 2000  # rows


@dataclass(frozen=True)
class Epoch:
    lengths: list[Value]
    passes: list[Steps]  # one for each rank
    context: str = ""


def observe(probe: Probe) -> list[Epoch]:
    memo, identity = probe.bench.memo, probe.case.config.identity
    if memo.get("observed case") != identity:
        memo["observed case"] = None
        seen = (
            _in_processes(probe)
            if probe.bench.real_ranks
            else [_two_epochs(each) for each in probe.build_ranks()]
        )
        memo.update({"observed case": identity, "seen": seen, "record": probe.record})
    probe.record = record = memo["record"].copy()
    return [
        Epoch(
            [Value(rank[epoch][0], record) for rank in memo["seen"]],
            [Steps(rank[epoch][1], record) for rank in memo["seen"]],
            "in the second epoch, " * epoch,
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


def _in_processes(probe: Probe) -> list[list[tuple[str, str]]]:
    record, world_size, offers = probe.record, probe.case.world_size, probe.bench.memo["offers"]
    probe.offers = offers  # building one here could wait for ever in a collective
    body = probe.sketch()
    body.rank = "rank"
    epochs = _two_epochs(body.build())
    body.record.run(f"result = [{', '.join(f'({length}, {steps})' for length, steps in epochs)}]")
    code = record.assign("code", multiline(probe.standalone("\n".join(body.record.lines))))
    record.patience = SECONDS_TO_START
    record.run(f"start_ranks({world_size}, setup={probe.standalone(probe.binding.reference)!r})")
    record.patience = 0
    results = record.assign("results", f"in_interpreters('rank', [{code}] * {world_size})")
    return [
        [(f"{results}[{rank}][{epoch}][0]", f"{results}[{rank}][{epoch}][1]") for epoch in range(len(epochs))]
        for rank in range(world_size)
    ]


def multiline(code: str) -> str:
    """A string literal with a line of the script for each line of `code`."""
    return "(\n" + "".join(f"    {line!r}\n" for line in code.splitlines(keepends=True)) + ")"
