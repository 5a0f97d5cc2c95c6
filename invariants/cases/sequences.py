"""Make the sequences of operations that `lifecycle` runs.

They are drawn without a look at the sampler, so each is plain data that can be shrunk, saved and replayed.
An operation's number picks an open pass, an epoch, a mask or a seed.
"""

from collections.abc import Iterable
from itertools import accumulate
from random import Random

from hypothesis import strategies as st

from .case import Operation
from .searches import MOST_OPEN
from .space import OPERATIONS, Recipe

ENDINGS = ("finish", "close", "drop")
ON_A_PASS = ("step", "resume", *ENDINGS)
ON_THE_SAMPLER = ("length", "move", "set_epoch", "reseed", "copy", "wrap")
NAMES = ("open", *ON_A_PASS, *ON_THE_SAMPLER)
FEW_KINDS = 3  # at a time: a fault needs certain operations close together, and the others dilute them
# Half of the sequences of `fuzz` have so few operations, since many short ones find more than a long one.
SHORT_SEQUENCE = 30
TOO_SHORT = 6  # operations; a sequence with no more gets the ones below before it
# A flag in place of a count of open passes shows only here, which chance rarely reaches.
ONE_OF_TWO_ENDS = [("open", 0), ("open", 0), ("finish", 0), ("step", 0), ("open", 0)]


def most_open(operations: Iterable[Operation]) -> int:
    changes = ((name == "open") - (name in ENDINGS) for name, _ in operations)
    return max(accumulate(changes, lambda n_open, change: max(0, n_open + change), initial=0))


def seeded_sequence(
    rng: Random, idle: set[str], longest: int = 14, most_kinds: int = FEW_KINDS
) -> list[Operation]:
    """Draw a sequence of operations, without the `idle` ones, which do nothing on this subject."""
    useful = [name for name in NAMES if name not in {"open", *ENDINGS, *idle}]
    kinds = rng.sample(useful, rng.randint(1, min(most_kinds, len(useful))))
    endings, n_open, operations = rng.sample(ENDINGS, rng.randint(1, 2)), 0, []
    for _ in range(rng.randint(4, longest)):
        # The more passes are open, the sooner one ends, since much can happen only between passes.
        possible = [name for name in kinds if n_open or name not in ON_A_PASS]
        name = rng.choice(["open", *possible, *[rng.choice(endings)] * n_open])
        n_open = min(n_open + (name == "open") - (name in ENDINGS), MOST_OPEN)
        operations.append((name, rng.randrange(3)))
    return operations if len(operations) > TOO_SHORT else [*ONE_OF_TWO_ENDS, *operations]


def with_sequences(
    bases: st.SearchStrategy[Recipe], idle: set[str], longest: int
) -> st.SearchStrategy[Recipe]:
    """Give each base a sequence, which may be longer and have more kinds than those of the grid."""

    def joined(base: Recipe, rng: Random) -> Recipe:
        length, most_kinds = (
            rng.choice([min(SHORT_SEQUENCE, longest), longest]),
            rng.choice([FEW_KINDS, len(NAMES)]),
        )
        return base | {OPERATIONS: seeded_sequence(rng, idle, length, most_kinds)}

    return st.builds(joined, bases, st.randoms(use_true_random=True))
