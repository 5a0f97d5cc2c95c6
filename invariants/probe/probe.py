"""What an invariant is written against."""

import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar

from ..cases.case import Case
from ..cases.values import source
from ..subjects.binding import Binding
from . import helpers
from .arguments import Call, Options, refusal, write_call, write_inner
from .handles import Sampler
from .journal import Journal
from .plain import passes
from .protocols import Offers, offers_of
from .record import Record, Skip, Value, Violation
from .references import import_lines, references

SECONDS_FOR_TRIALS = 40
More = ParamSpec("More")
Seen = TypeVar("Seen")


@dataclass
class Bench:
    """What the probes of one subject share within a worker."""

    binding: Binding
    journal: Journal
    container: str = "list"
    real_ranks: bool = False
    failed: frozenset[str] = frozenset()  # invariants that are already known to fail
    notes: set[str] = field(default_factory=set)
    memo: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def names(self) -> dict[str, Any]:
        return helpers.namespace() | {name: value for name, value, *_ in references(self.binding)}


class Probe:
    """Builds samplers for one case, and records every call so that a finding comes with its script."""

    def __init__(self, bench: Bench, case: Case, record: Record | None = None) -> None:
        self.bench, self.case = bench, case
        self.binding, self.promises = case.binding, case.binding.promises
        self.record = record or Record(dict(bench.names), bench.journal)
        self.rank: int | str = case.salt % case.world_size  # the rank of a test that needs only one

    def aside(self, case: Case | None = None) -> "Probe":
        """A probe for looking ahead, whose calls stay out of this one's script."""
        return Probe(self.bench, case or self.case)

    @cached_property
    def offers(self) -> Offers:
        return _offers(self)

    def skip(self, reason: str) -> NoReturn:
        """Leave this case out."""
        raise Skip(reason)

    def seed_globals(self, variant: int | str = 0) -> None:
        """Every rank, and every variant, has global generators of its own."""
        rank, salt = self.rank, self.case.salt
        if isinstance(rank, int) and isinstance(variant, int):
            self.record.run(f"seed_globals({salt + 1000 * rank + 10**5 * variant})")
        else:
            self.record.run(f"seed_globals({salt} + 1000 * {rank} + 10**5 * {variant})")

    def prepare(self, inner: Value | None = None, **options: Any) -> Call:
        """Makes the arguments, but not yet the call."""
        if self.promises.process_group and not self.bench.real_ranks:
            self.record.run(f"join_group({self.rank}, {self.case.world_size})")
        return write_call(self.record, self.binding, self.case, self._options(options), inner)

    def build(
        self, globals_: int | str | None = 0, call: Call | None = None, guard: str = "", **options: Any
    ) -> Sampler:
        """A new sampler for this case. `globals_` picks the state that the global generators start in."""
        if globals_ is not None:
            self.seed_globals(globals_)
        call = call or self.prepare(**options)
        name = self.record.assign("sampler", call.source, guard or refusal(self.case, "may_refuse()"))
        is_helper = self.binding.wraps and not isinstance(self.binding.subject.factory, type)
        offers = self.offers if self.record.names is None else offers_of(name.value, is_helper)
        return Sampler(name, offers, self.case, call)

    def build_inner(self) -> Sampler:
        """What the subject would wrap, built alone."""
        self.seed_globals()
        if self.promises.process_group:
            self.record.run(f"join_group({self.rank}, {self.case.world_size})")
        call = write_inner(self.record, self.binding, self.case, self._options({}))
        assert call.inner
        return Sampler(call.inner, offers_of(call.inner.value, True), self.case, call)

    def ranks(self) -> Iterator[int]:
        """Makes each rank the current one in turn. Finish with one before going on to the next."""
        for rank in range(self.case.world_size):
            self.rank = rank
            yield rank

    def build_ranks(self) -> Iterator[Sampler]:
        """A sampler for each rank, each with other global generators, as in separate processes."""
        return (self.build() for _ in self.ranks())

    def sketch(self) -> "Probe":
        """A probe whose lines are written down but not run."""
        body = Probe(self.bench, self.case, Record(None, self.bench.journal))
        body.rank, body.offers = self.rank, self.offers
        return body

    @contextmanager
    def function(self, stem: str, parameter: str) -> Iterator[tuple["Probe", Value]]:
        """Defines a function from the calls made on the probe that this yields."""
        body, name = self.sketch(), self.record.new_name(stem)
        yield body, name
        self.record.run(f"def {name}({parameter}):\n" + textwrap.indent("\n".join(body.record.lines), "    "))
        assert self.record.names is not None
        self.record.names[name.source] = self._watched(name.value)

    def standalone(self, code: str) -> str:
        """`code` with the imports and helpers that another interpreter needs to run it."""
        imports, definitions = helpers.source_for(code, passes.MAX_ITEMS)
        return "\n".join([*imports, *import_lines(self.binding, code), *definitions, code])

    def expect(self, condition: str, message: str, *shown: Value) -> None:
        """Fails unless the expression holds. Each `{}` in the message shows one value."""
        if not self.record.evaluate(condition):
            text = (
                f"{message!r}.format({', '.join(f'show({each})' for each in shown)})"
                if shown
                else repr(message)
            )
            self._fail(self.record.evaluate(text), f"assert {condition}, {text}")

    def expect_equal(self, left: Any, right: Any, message: str = "{} is not {}") -> None:
        """Fails unless the two are equal. Each is a value from this probe, or a literal."""
        one, other = (
            each if isinstance(each, Value) else Value(source(each), self.record) for each in (left, right)
        )
        self.expect(f"{one} == {other}", message, one, other)

    def expect_no(self, problem: str, context: str = "", picture: Callable[[], Any] | None = None) -> None:
        """Fails if the expression, which describes a problem, gives anything."""
        self.record.run(f"problem = {problem}")
        if found := self.record.evaluate("problem"):
            text = f"{context!r} + problem" if context else "problem"
            self._fail(context + found, f"assert not problem, {text}", picture() if picture else None)
        self.record.lines.pop()  # a check that passed is only noise in a script

    def _fail(self, message: str, assertion: str, picture: Any = None) -> NoReturn:
        raise Violation(message, [*self.record.lines, assertion], self.case, picture)

    def _options(self, options: dict[str, Any]) -> Options:
        return replace(Options(self.rank, container=self.bench.container), **options)

    def _watched(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Thousands of passes may outlast the timeout, so it holds for each one."""
        give_up = time.monotonic() + SECONDS_FOR_TRIALS

        def watched(argument: Any) -> Any:
            if time.monotonic() > give_up:
                raise Skip(f"the passes that it needs take over {SECONDS_FOR_TRIALS} s")
            self.bench.journal.expect_progress()
            return function(argument)

        return watched


def once_a_case(look: Callable[Concatenate[Probe, More], Seen]) -> Callable[Concatenate[Probe, More], Seen]:
    """For a look ahead, whose answer all the probes of one case can share."""

    @wraps(look)
    def remembered(probe: Probe, /, *more: More.args, **named: More.kwargs) -> Seen:
        memo, key = probe.bench.memo, (look, more, *named.items())
        if memo.get("looked at") is not probe.case:
            memo.update({"looked at": probe.case, "looks": {}})
        looks: dict[object, Seen] = memo["looks"]
        if key not in looks:
            looks[key] = look(probe, *more, **named)
        return looks[key]

    return remembered


@once_a_case
def _offers(probe: Probe) -> Offers:
    return probe.aside().build().offers
