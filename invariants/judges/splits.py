"""Evaluation beside training."""

import numpy as np

from ..contract.terms import Contract
from ..trace.counting import count_rows
from ..trace.model import Trace
from .verdicts import Answer, Skipped, Violation, judge
from .wording import MOST_SHOWN, rows_text

TRAINING, EVALUATION = 0, 1  # the `run` of a pass


@judge(
    "disjoint-splits",
    why="a score on rows that were trained on measures memory, and hides overfitting",
    fix="The splits overlap, are made twice, or are made on each rank with another seed. "
    "Split once, with a generator whose seed is the same on every rank.",
)
def disjoint_splits(trace: Trace, contract: Contract) -> Answer:
    """No evaluation row was trained on, by any rank. Scoring the training set itself is allowed, and so are
    a few rows that are equal by nature."""
    training, evaluation = ([p for p in trace.passes if p.run == run] for run in (TRAINING, EVALUATION))
    if not training or not evaluation:
        return Skipped("no evaluation followed training")
    scored = np.unique(np.concatenate([each.rows for each in evaluation]))
    leaked = scored[count_rows(training, scored).got > 0]
    if len(leaked) <= (contract.slack.value or (0, 0))[1]:
        return None
    share = len(leaked) / len(scored)
    return Violation(
        f"{len(leaked):,} of {len(scored):,} evaluation rows were trained on: "
        + rows_text(trace, leaked[:MOST_SHOWN]),
        tuple(evaluation),
        damage=f"{share:.0%} of the score is of training rows",
        share=share,
    )
