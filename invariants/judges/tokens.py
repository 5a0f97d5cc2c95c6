"""Judge `coverage` for a packer, whose rows are cut from a stream of tokens."""

import numpy as np

from ..runtime.passes import show
from ..trace.model import Numbers, Pass
from .verdicts import Violation
from .wording import in_epoch


def conserved_tokens(due: Numbers, ranks: list[Pass], most_lost: int, most_repeats: int) -> Violation | None:
    """Compare the tokens of an epoch with `due`, which holds how often each is to come."""
    counts = [rank.tokens for rank in ranks if rank.tokens is not None]
    surplus = np.zeros(max(map(len, [due, *counts])), np.int64)
    surplus[: len(due)] -= due
    for count in counts:
        surplus[: len(count)] += count
    n_due, n_lost = int(due.sum()), -int(surplus[surplus < 0].sum())
    n_repeats = int(surplus[surplus > 0].sum())
    faults, damages = [], []
    if n_lost > most_lost:
        damages.append(f"loses {n_lost:,} of {n_due:,} tokens")
        faults.append(f"{damages[-1]} (such as {show(np.flatnonzero(surplus < 0)[:6].tolist())[1:-1]})")
    if n_repeats > most_repeats:
        damages.append(f"repeats {n_repeats:,} tokens")
        faults.append(f"{damages[-1]} (such as {show(np.flatnonzero(surplus > 0)[:6].tolist())[1:-1]})")
    if not faults:
        return None
    cause = "What is left in the buffer after a block is thrown away, or documents are. Carry it over."
    if n_repeats > 2 * n_lost or (n_repeats > most_repeats and (ranks[1:] or ranks[0].n_workers > 1)):
        cause = "Ranks or workers pack the same documents. Give each its share before it packs."
    return Violation(
        f"{in_epoch(ranks[0])}tokens are not conserved: beside one rank with no workers, "
        f"it {' and '.join(faults)}, where short tails explain {most_lost:,}",
        tuple(ranks),
        "tokens",
        " and ".join(damages),
        max(n_lost / max(1, n_due), n_repeats / max(1, n_due - n_lost + n_repeats)),
        cause,
        {"lost": most_lost, "repeated": most_repeats},
    )
