"""Judge `disjoint-splits`: compare the rows of an evaluation with those that its model was trained on."""

import numpy as np

from ..contract.runs import RunContract
from ..trace.counting import are_among, distinct
from ..trace.feeds import FeedTrace
from .runs import causes
from .runs.comparable import Likeness, are_borne_out, evidences, is_a_grid, values_of
from .runs.continuations import has_new_ends, later_windows
from .runs.keys import shared_keys
from .runs.matches import NOTABLE, SCORES_MORE, SCORES_TRAINING, compared
from .verdicts import Passed, RunAnswer, Skipped, Undecided, Violation, judge, strongest

TRAINING, EVALUATION = 0, 1  # the `run` of a pass
GOES_ON = Skipped(
    "its rows go on from training rows, as when the last item of a history is held out, "
    "and whether only their new ends are scored is not seen",
    is_blind=True,
)
GRID = Skipped(
    "it scores every pair of two ids, as a full ranking does, and which pairs count is not seen",
    is_blind=True,
)


@judge(
    "disjoint-splits",
    why="a score on rows that were trained on measures memory, and hides overfitting",
    fix="The splits overlap, are made twice, or are made on each rank with another seed. "
    "Split once, with a generator whose seed is the same on every rank.",
)
def disjoint_splits(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    """No evaluation row was trained on, by any rank. Scoring the training set itself is allowed, and so are
    a few rows that are equal by nature."""
    trained, scored = (
        [feed_pass for feed_pass in trace.passes if feed_pass.run == run] for run in (TRAINING, EVALUATION)
    )
    answers: list[RunAnswer] = []
    for evidence in evidences(trace, trained[-1], scored[0]):
        answer = compared(evidence, trained, scored, contract)
        if not evidence.is_exact and not isinstance(answer, Passed) and is_a_grid(scored[0]):
            answer = GRID
        if isinstance(answer, Violation) and contract.role.source != "declared":
            answer = _of_a_pool(answer, evidence, trace)
        if evidence.is_a_part:
            answer = _of_histories(answer, trace, contract)
        if evidence.is_a_key and not isinstance(answer, Passed):
            answer = _of_keys(
                answer, are_borne_out(max(trained, key=lambda own: len(own.rows)), scored[0], trace.is_noisy)
            )
        if answer == SCORES_TRAINING and trace.passed_over_loader:
            message = (
                f"it scores the loader that it trains on, and never reads that of {trace.passed_over_loader}"
            )
            return Undecided(message, cause=causes.WRONG_LOADER)
        if answer in (SCORES_TRAINING, SCORES_MORE, GOES_ON) or (
            isinstance(answer, Undecided) and not evidence.is_a_part and not answers
        ):
            return answer
        answers.append(answer)
    if found := [answer for answer in answers if isinstance(answer, Violation)]:
        # Packing hides most equal rows, and n-grams, which come last, then give the truer share.
        return found[0] if found[0].share > found[-1].share / 2 else found[-1]
    if not any(evidence.is_exact for evidence in evidences(trace, trained[-1], scored[0])):
        answers += shared_keys(trained, scored, contract, any(isinstance(one, Passed) for one in answers))
    nothing = Skipped("the splits have no indices in common, and no content to compare", is_blind=True)
    return later_windows(trace) or strongest([*answers[::-1], nothing])


def _of_histories(answer: RunAnswer, trace: FeedTrace, contract: RunContract) -> RunAnswer:
    """Soften a match whose rows go on from training rows.

    A recommender is rightly given a history that it was trained on, to predict the next item.
    """
    if answer == SCORES_TRAINING and has_new_ends(trace):
        return GOES_ON
    if isinstance(answer, Violation) and contract.role.source != "declared" and has_new_ends(trace):
        return Undecided(f"{answer.message}; {GOES_ON.reason}", otherwise='role = "evaluation"')
    return answer


def _of_a_pool(leak: Violation, evidence: Likeness, trace: FeedTrace) -> RunAnswer:
    """Turn a leak into a question where the scored rows were added to training later.

    Self-training scores a pool, adds some of its rows to the training set, and scores it again. Active
    learning does the same, with a new model in each round.
    """
    epochs, scored = trace.by_epoch(TRAINING), trace.by_epoch(EVALUATION)[0]
    first, last = trace.trained_by_then or epochs[0], epochs[-1]
    if trace.trained_by_then:
        has_changed = (first[0].facts.size or 0) < (last[0].facts.size or 0)
    else:
        has_changed = trace.was_scored_before and first[0].data != last[0].data
    if not has_changed:
        return leak
    wanted = distinct(np.concatenate([values_of(feed_pass, [evidence.scored]) for feed_pass in scored]))
    if are_among(wanted, (values_of(feed_pass, evidence.trained) for feed_pass in first)).mean() > NOTABLE:
        return leak
    message = f"{leak.message}; they were added to training as it went on, as pseudo-labelled rows are"
    return Undecided(message, otherwise='role = "evaluation"')


def _of_keys(answer: RunAnswer, are_alike: bool | None) -> RunAnswer:
    """Let equal keys stand for equal rows only where what was delivered bears that out."""
    if are_alike is False:
        return Skipped("their datasets hold equal keys for different rows", is_blind=True)
    if are_alike is None and isinstance(answer, Violation):
        return Undecided(
            f"{answer.message}; those are keys, and too few of their rows were loaded to compare"
        )
    return answer
