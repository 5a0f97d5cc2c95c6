"""Hand the labels of a loop's passes to `mixing`."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..contract.loops import mixing_contract
from ..contract.runs import RunContract
from ..judges.mixing import PARTS, mixing
from ..judges.verdicts import RunAnswer, Violation
from ..trace.feeds import FeedPass, FeedTrace, Field
from ..trace.model import Numbers, Pass

STILL_DRIFTS = 0.8  # of the drift that was found, beyond which its script takes a run for unmended


def judge_mix(
    passes: Sequence[Pass], codes: Iterator[Numbers], name: str, labels: list[str], contract: RunContract
) -> RunAnswer:
    """Judge one field. `codes` has a number for each row of each pass: 1 for the first label, 0 for none."""
    fields = [Field("label", name, "number", labels)]
    labelled = [
        FeedPass(
            one.rows,
            np.ones(one.steps, np.int32) if one.sizes is None else one.sizes,
            rank=one.rank,
            epoch=one.epoch,
            columns={"label": own},
            fields=fields,
        )
        for one, own in zip(passes, codes, strict=True)
    ]
    answer: RunAnswer = mixing.function(FeedTrace(labelled), mixing_contract(contract))
    return answer


def asserting_a_steady_mix(ranks: str, labels_of_step: str, violation: Violation) -> list[str]:
    """Give a script's lines. `ranks` is source for each rank's steps, and `labels_of_step` uses `step`."""
    return [
        f"ranks = {ranks}",
        f"parts = [Counter() for _ in range({PARTS})]",
        "for steps in ranks:\n    for at, step in enumerate(steps):\n"
        f"        parts[at * {PARTS} // len(steps)].update({labels_of_step})",
        "mixes = [Counter({label: n / part.total() for label, n in part.items()}) for part in parts]",
        "drift = max((one - other).total() for one in mixes for other in mixes)",
        f"assert drift < {STILL_DRIFTS * violation.share:.2f}, {violation.message!r}",
    ]
