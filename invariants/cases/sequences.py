"""Sequences of operations for `lifecycle`: seeded ones for the grid, and a Hypothesis state machine.

Neither looks at the sampler, so a sequence is plain data that can be shrunk, saved and replayed.
An operation's number picks an open pass, an epoch, a mask or a seed.
"""

from collections.abc import Callable, Iterable
from itertools import accumulate
from random import Random

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from .case import Operation
from .generated import settings
from .searches import MOST_OPEN
from .space import OPERATIONS, Recipe

ENDINGS = ("finish", "close", "drop")
ON_A_PASS = ("step", "resume", *ENDINGS)
ON_THE_SAMPLER = ("length", "move", "set_epoch", "reseed", "copy", "wrap")
NAMES = ("open", *ON_A_PASS, *ON_THE_SAMPLER)
SHORT = 6  # operations; a sequence with no more gets the ones below before it
# A flag in place of a count of open passes shows only here, which chance rarely reaches.
ONE_OF_TWO_ENDS = [("open", 0), ("open", 0), ("finish", 0), ("step", 0), ("open", 0)]


def most_open(operations: Iterable[Operation]) -> int:
    changes = ((name == "open") - (name in ENDINGS) for name, _ in operations)
    return max(accumulate(changes, lambda n_open, change: max(0, n_open + change), initial=0))


def seeded_sequence(rng: Random, idle: set[str], longest: int = 14) -> list[Operation]:
    """Draw a sequence of operations, without the `idle` ones, which do nothing on this subject."""
    # A few kinds at a time: a fault needs certain operations close together, and the others dilute them.
    useful = [name for name in NAMES if name not in {"open", *ENDINGS, *idle}]
    kinds = rng.sample(useful, rng.randint(1, min(3, len(useful))))
    endings, n_open, operations = rng.sample(ENDINGS, rng.randint(1, 2)), 0, []
    for _ in range(rng.randint(4, longest)):
        # The more passes are open, the sooner one ends, since much can happen only between passes.
        possible = [name for name in kinds if n_open or name not in ON_A_PASS]
        name = rng.choice(["open", *possible, *[rng.choice(endings)] * n_open])
        n_open = min(n_open + (name == "open") - (name in ENDINGS), MOST_OPEN)
        operations.append((name, rng.randrange(3)))
    return operations if len(operations) > SHORT else [*ONE_OF_TWO_ENDS, *operations]


def explore(
    bases: st.SearchStrategy[Recipe], seed: int, examples: int, steps: int, visit: Callable[[Recipe], None]
) -> None:
    number = st.integers(0, 3)

    class Lifecycle(RuleBasedStateMachine):
        def __init__(self) -> None:
            super().__init__()
            self.base: Recipe | None = None
            self.operations: list[Operation] = []
            self.n_open = 0

        @initialize(base=bases)
        def configure(self, base: Recipe) -> None:
            self.base = base

        @rule()
        def open(self) -> None:
            self.operations.append(("open", 0))
            self.n_open = min(self.n_open + 1, MOST_OPEN)

        def teardown(self) -> None:
            if self.base is not None:
                visit(self.base | {OPERATIONS: self.operations})

    # One rule for each kind, since Hypothesis switches whole rules off to make long runs of the others.
    for name in (*ON_A_PASS, *ON_THE_SAMPLER):

        def operate(self: Lifecycle, argument: int, name: str = name) -> None:
            self.operations.append((name, argument))
            self.n_open -= name in ENDINGS

        operate.__name__ = name
        step = rule(argument=number)(operate)
        setattr(Lifecycle, name, precondition(lambda self: self.n_open)(step) if name in ON_A_PASS else step)

    run_state_machine_as_test(hypothesis.seed(seed)(Lifecycle), settings=settings(examples, steps))
