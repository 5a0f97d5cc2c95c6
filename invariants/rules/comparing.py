"""Comparing a sampler with an untouched twin, which works only where passes can be repeated."""

from ..probe.handles import Sampler, Steps
from ..probe.probe import Probe

# The invariants that must hold for two samplers built alike to run alike.
REPEATABLE = ("reproducible", "falsy-seed")


def need_seed(probe: Probe) -> None:
    if probe.case.seeding == "none":
        probe.skip("its seed is left at None, which promises nothing")


def next_pass(probe: Probe, sampler: Sampler, globals_: int = 1, read: str | None = None) -> Steps:
    """A whole pass from a known state of the global generators."""
    probe.seed_globals(globals_)
    return sampler.full_pass(read)


def two_epochs(sampler: Sampler) -> str:
    first = sampler.full_pass()
    sampler.set_epoch(1)
    return f"[{first}, {sampler.full_pass()}]"


def can_copy(probe: Probe, way: str) -> bool:
    aside = probe.aside()
    sampler = aside.build()
    sampler.full_pass()
    how = "lambda each: pickle.loads(pickle.dumps(each))" if way == "pickle" else way
    return aside.record.evaluate(f"attempt({how}, {sampler})") is None


def is_repeatable(probe: Probe) -> bool:
    """For a clause that needs a twin, in an invariant whose other clauses do not."""
    if probe.case.seeding == "none":
        return False
    aside = probe.aside()
    # Passes of a few rows can agree by luck, so small cases take more tries.
    tries = 3 if len(probe.case.allowed_rows or ()) > 24 else 8
    with aside.function("passes", "run") as (body, passes):
        body.record.run(f"return {two_epochs(body.build())}")
    return aside.record.evaluate(f"unrepeatable({passes}, {tries})") is None
