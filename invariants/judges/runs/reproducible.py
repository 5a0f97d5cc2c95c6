"""`reproducible` on two recorded runs that should have seen the same data."""

from ...contract.runs import RunContract
from ...trace.feeds import TRAINING, FeedTrace
from ..verdicts import Passed, RunAnswer, Skipped, Violation
from ..wording import plural, steps_text

_CAUSE = (
    "Some generator is unseeded, or is seeded after the data was split or shuffled; "
    "or rows are listed in the order of a set, or of a folder."
)


def reproducible(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    due = {(feed_pass.epoch, feed_pass.rank): feed_pass for feed_pass in trace.passes if feed_pass.run == 0}
    pairs = [
        (due[key], feed_pass)
        for feed_pass in trace.passes
        if feed_pass.run == 1 and (key := (feed_pass.epoch, feed_pass.rank)) in due
    ]
    if not pairs:
        return Skipped("the runs have no pass in common", is_blind=True)
    for other, feed_pass in pairs:
        where = f"of epoch {feed_pass.epoch} on rank {feed_pass.rank}"
        step = other.first_difference(feed_pass)
        if step is not None:
            own, its = (side.part(step, step + 1) for side in (feed_pass, other))
            if trace.names and min(own.rows.min(initial=1), its.rows.min(initial=1)) < 0:
                reason = f"the content of step {step:,} {where} is not known in both runs"
                return Skipped(f"{reason}; record this run with --same-as, or both with one release", True)
            texts = [steps_text(trace, side)[1:-1] or "nothing" for side in (own, its)]
            message = (
                f"the runs first differ at step {step:,} {where}: "
                f"this run got {texts[0]}, and the other {texts[1]}"
            )
            return Violation(
                message, (other, feed_pass), "rows", "the runs cannot be compared from there on", 1, _CAUSE
            )
        if contract.role.value != TRAINING or feed_pass.facts.workers != other.facts.workers:
            continue
        for step in sorted(feed_pass.generators.keys() & other.generators.keys()):
            own_draws, its_draws = feed_pass.generators[step], other.generators[step]
            for name in sorted(own_draws.keys() & its_draws.keys()):
                if own_draws[name][0] != its_draws[name][0]:
                    message = f"the runs first differ at step {step:,} {where} or before: "
                    message += f"the same rows get other draws from {name}"
                    cause = f"{name} is not seeded, or not alike in both runs."
                    return Violation(message, (other, feed_pass), "draws", "the transforms differ", 1, cause)
    n_steps = sum(min(feed_pass.steps, other.steps) for other, feed_pass in pairs)
    return Passed(f"{plural(n_steps, 'step')} are alike in both runs, by {trace.identity}")
