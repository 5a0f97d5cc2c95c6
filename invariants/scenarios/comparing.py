"""Compare a sampler with an untouched twin, which works only where passes can be repeated."""

from collections.abc import Callable
from typing import Any

from ..probe.handles import Sampler, Steps
from ..probe.probe import Probe, Seen, once_a_case
from ..probe.value import Value
from ..roles.values import source
from ..runtime.orders import unrepeatable

# The invariants that must hold for two samplers built alike to run alike.
REPEATABLE = ("reproducible", "falsy-seed")
# Passes of a few rows can agree by luck, so small cases take more tries.
FEW_ROWS, TRIES_IF_FEW, TRIES = 24, 40, 6


def need_seed(probe: Probe) -> None:
    if probe.case.seeding == "none":
        probe.skip("its seed is left at None, which promises nothing")


def next_pass(probe: Probe, sampler: Sampler, globals_: int = 1, read: Value[Any] | None = None) -> Steps:
    """Take a whole pass from a known state of the global generators."""
    probe.seed_globals(globals_)
    return sampler.full_pass(read)


def two_epochs(sampler: Sampler) -> list[Steps]:
    first = sampler.full_pass()
    sampler.set_epoch(1)
    return [first, sampler.full_pass()]


def fresh_epochs(probe: Probe, run: Value[int] | None = None) -> list[Steps]:
    return two_epochs(probe.build())


def untouched_passes(probe: Probe) -> Value[list[Any]]:
    twin = probe.build()
    return Value(source([next_pass(probe, twin, variant) for variant in (1, 2)]), probe.record)


def are_untouched(probe: Probe, *passes: Steps) -> bool:
    """Say whether they are the first of `untouched_passes`.

    If so, a twin need not be built to compare them.
    """
    return [steps.value for steps in passes] == remembered(probe, untouched_passes, probe.rank)[: len(passes)]


@once_a_case
def remembered(probe: Probe, calls: Callable[[Probe], Value[Seen]], rank: Any) -> Seen:
    """Run the calls on a twin, once for a case. A sampler that agrees with the result needs no new twin."""
    scratch = probe.scratch()
    scratch.rank = rank
    return calls(scratch).value


def expect_as_twin(probe: Probe, steps: Steps, of_twin: Value[Any], message: str) -> None:
    """Expect a pass to equal its twin's, unless two samplers that are built alike differ anyway."""
    if steps.value != of_twin.value and is_repeatable(probe):
        probe.expect_equal(steps, of_twin, message)


@once_a_case
def is_repeatable(probe: Probe) -> bool:
    if probe.case.seeding == "none":
        return False
    scratch = probe.scratch()
    tries = TRIES if len(probe.case.allowed_rows or ()) > FEW_ROWS else TRIES_IF_FEW
    return unrepeatable(scratch.define(fresh_epochs), tries) is None
