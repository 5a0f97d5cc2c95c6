"""Judge `reproducible` on two recorded runs that should have seen the same data."""

from ...contract.runs import RunContract
from ...trace.feeds import TRAINING, FeedPass, FeedTrace
from ..verdicts import Passed, RunAnswer, Skipped, Violation
from ..wording import plural, steps_text

EARLIER, LATER = 0, 1  # the `run` of a pass
_CAUSE = (
    "Some generator is unseeded, or is seeded after the data was split or shuffled; "
    "or rows are listed in the order of a set, or of a folder."
)


def reproducible(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    """Compare the passes that both runs have, step by step."""
    earlier, later = (
        {(feed_pass.epoch, feed_pass.rank): feed_pass for feed_pass in trace.passes if feed_pass.run == run}
        for run in (EARLIER, LATER)
    )
    if not (pairs := [(earlier[place], got) for place, got in later.items() if place in earlier]):
        return Skipped("the runs have no pass in common", is_blind=True)
    for due, got in pairs:
        if (step := due.first_difference(got)) is not None:
            return _other_rows(trace, due, got, step)
        if contract.role.value == TRAINING and (violation := _other_draws(due, got)):
            return violation
    n_steps = sum(min(due.steps, got.steps) for due, got in pairs)
    return Passed(f"{plural(n_steps, 'step')} are alike in both runs, by {trace.identity}")


def _other_rows(trace: FeedTrace, due: FeedPass, got: FeedPass, step: int) -> Violation | Skipped:
    where, batches = _place(got, step), [side.part(step, step + 1) for side in (got, due)]
    if trace.names and any((batch.rows < 0).any() for batch in batches):  # such rows have no known content
        advice = "record this run with --same-as, or both with one release"
        return Skipped(f"the content of {where} is not known in both runs; {advice}", is_blind=True)
    texts = [steps_text(trace, batch)[1:-1] or "nothing" for batch in batches]
    message = f"the runs first differ at {where}: this run got {texts[0]}, and the other {texts[1]}"
    return Violation(
        message, (due, got), "rows", "the runs cannot be compared from there on", share=1, cause=_CAUSE
    )


def _other_draws(due: FeedPass, got: FeedPass) -> Violation | None:
    if due.facts.workers != got.facts.workers:
        return None
    for step in sorted(due.generators.keys() & got.generators.keys()):
        for name in sorted(due.generators[step].keys() & got.generators[step].keys()):
            (due_draws, _), (draws, _) = due.generators[step][name], got.generators[step][name]
            if draws != due_draws:
                message = f"the runs first differ at {_place(got, step)} or before: "
                message += f"the same rows get other draws from {name}"
                cause = f"{name} is not seeded, or not alike in both runs."
                return Violation(message, (due, got), "draws", "the transforms differ", share=1, cause=cause)
    return None


def _place(feed_pass: FeedPass, step: int) -> str:
    return f"step {step:,} of epoch {feed_pass.epoch} on rank {feed_pass.rank}"
