"""Leave out the lines that a finding does not need, and learn what its items are, by running it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from inspect import isfunction
from typing import Any

from ...probe.record import Crash, Record
from ...probe.setup import Setup
from ...runtime.generators import seed_globals
from ...runtime.passes import length_of, n_batches_of, read_rows
from ...runtime.snapshots import frozen, keep
from ...scripts.calls import Calls
from ...scripts.names import stem
from ...scripts.slicing import LIVE, needed_lines, without_seeding
from ...scripts.spelling import ANY_ROWS, Items
from ..messages import Finding

SECONDS_A_LINE = 60  # one may hold thousands of passes
MOST_REPRS = 1000  # that of an array is slow
# Without its seeds, a few rows may come out alike by luck. Lines that loop or start workers get fewer tries.
FEW_ROWS, TRIES, COSTLY_TRIES = 100, 10, 2


def trimmed(finding: Finding, setup: Setup) -> Finding:
    if finding.kind not in ("violation", "crash") or (calls := Calls(finding.lines)).starts_interpreters:
        return finding
    fewest, listener = needed_lines(finding.lines), _Listener(setup)

    def outcome(lines: list[str], global_seed: int = 0) -> str | None:
        seed_globals(10**6 + global_seed)
        return _outcome(finding, lines, setup, listener)

    # Samplers may share state that no line shows, such as an attribute of their class.
    choices = [fewest] if finding.varies else [fewest, needed_lines(finding.lines, True), finding.lines]
    lines, seen = next(((choice, seen) for choice in choices if (seen := outcome(choice))), (fewest, None))
    # A sampler that ignores the seeds fails alike without them, but then so would a mended one.
    may_ignore_seeds = finding.varies or finding.invariant in ("reproducible", "seed-matters")
    if seen and not may_ignore_seeds and (unseeded := without_seeding(lines)) != lines:
        n_tries = COSTLY_TRIES if calls.has_functions or calls.starts_workers else TRIES
        tries = range(1 if finding.config.given.get("n", 0) > FEW_ROWS else n_tries)
        lines = unseeded if all(outcome(unseeded, seed) == seen for seed in tries) else lines
    return replace(finding, lines=lines, items=listener.items())


def _outcome(finding: Finding, lines: list[str], setup: Setup, listener: "_Listener") -> str | None:
    """Run the lines. If the last fails as the finding did, describe its error and the values before it."""
    record = Record(names := setup.names | listener.names, setup.journal)
    record.patience = SECONDS_A_LINE
    try:
        for line in lines:
            record.run(line)
    except Crash as crash:
        is_assertion = isinstance(crash.error, AssertionError)
        is_alike = crash.place == finding.crash_place if finding.kind == "crash" else is_assertion
        if is_alike and len(crash.lines) == len(lines):
            values = {name: frozen(names[name]) for name in names if stem(name) and stem(name) not in LIVE}
            return f"{type(crash.error)} {values}"
    except BaseException:  # a refusal
        pass
    finally:
        setup.records.append(record)
        setup.let_go()
    return None


class _Listener:
    """A listener stands in for the calls that read a sampler, and notes what they meet."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.steps, self.copies, self.lengths = set[type](), set[str](), list[Any]()
        self.may_restart, self.reprs, self.repr_tells = False, dict[str, Any](), True
        lengths = {length.__name__: self.noting(length) for length in (length_of, n_batches_of)}
        self.names = {"take": self.take, **lengths}

    def noting(self, length: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*arguments: Any) -> Any:
            self.lengths.append(length(*arguments))
            return self.lengths[-1]

        return noted

    def take(self, items: Iterator[Any], *count: int, read: Any = read_rows, **options: Any) -> Any:
        kind = type(items)
        is_own_class = isfunction(getattr(kind, "__iter__", None)) or not hasattr(kind, "__iter__")
        self.may_restart |= is_own_class and not kind.__module__.startswith("torch.")

        def heard(item: Any) -> Any:
            if read in (frozen, keep):
                if len(self.reprs) < MOST_REPRS:
                    text, value = repr(item), frozen(item)
                    self.repr_tells &= " at 0x" not in text and self.reprs.setdefault(text, value) == value
                return read(item)
            is_list = type(item) is list and set(map(type, item)) <= {int}
            self.copies.add("{}" if type(item) is int else "list({})" if is_list else ANY_ROWS)
            self.steps.add(type(step := read(item)))
            return step

        return self.setup.names["take"](items, *count, read=heard, **options)

    def items(self) -> Items:
        offers = self.setup.offers
        # Where workers decide the number of steps, having no length is a usual fix.
        has_length = None not in self.lengths and not (offers and offers.protocol.reads_data)
        return Items(
            "rows" if self.steps == {int} else "batches" if self.steps == {list} else "unknown",
            min(self.copies) if len(self.copies) == 1 else ANY_ROWS,
            "repr({})" if self.repr_tells else "pickle.dumps({})",
            has_length=has_length,
            may_restart=self.may_restart,
        )
