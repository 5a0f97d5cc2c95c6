"""What an invariant is written against."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cache, wraps
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar

from ...cases.case import Case
from ...roles.values import Choice, Formula, Loaded, is_long, source
from ...runtime import passes
from ...runtime.generators import seed_globals
from ...subjects.defaults import default_source
from . import helpers
from .arguments import Call, Options, excused, write_call, write_inner
from .handles import Sampler
from .protocols import Offers, offers_of
from .record import OUT_OF_TIME, Evidence, Record, Skip, Violation
from .references import definition_of, import_lines, imported_again
from .setup import Setup
from .value import Value

More = ParamSpec("More")
Seen = TypeVar("Seen")
SEEDS_KEPT = 30


class Probe:
    """Builds samplers for one case, and records every call so that a finding comes with its script."""

    def __init__(self, setup: Setup, case: Case, record: Record | None = None) -> None:
        self.setup, self.case = setup, case
        self.binding, self.promises = case.binding, case.binding.promises
        self.record = record or Record(dict(setup.names), setup.journal)
        setup.records.append(self.record)
        self.rank: int | Value[int] = (
            case.checksum % case.world_size
        )  # the rank of a test that needs only one

    def scratch(self, case: Case | None = None) -> "Probe":
        """A probe for looking ahead, whose calls stay out of this one's script."""
        return Probe(self.setup, case or self.case)

    @property
    def offers(self) -> Offers:
        return self.setup.offers or _offers(self)

    @property
    def looks(self) -> dict[object, Any]:
        """What all the probes of this case have found out."""
        return self.setup.looks.setdefault(self.case, {})

    def skip(self, reason: str) -> NoReturn:
        """Leave this case out."""
        raise Skip(reason)

    def seed_globals(self, variant: int | Value[int] = 0) -> None:
        """Every rank, and every variant, has global generators of its own."""
        self.record.run_helper(seed_globals, self.case.checksum + 1000 * self.rank + 10**5 * variant)

    def prepare(self, inner: Value[Any] | None = None, **options: Any) -> Call:
        """Makes the arguments, but not yet the call."""
        self.take_rank()
        return write_call(self.record, self.binding, self.case, Options(self.rank, **options), inner)

    def take_rank(self) -> None:
        """Tells this rank to a sampler that does not ask its caller."""
        learned, place = self.binding.learned, f"({self.rank}, {self.case.world_size})"
        if learned.environment:
            self.record.run(f"export_rank{place}")
        if (self.promises.process_group or learned.group) and not self.setup.real_ranks:
            self.record.run(f"join_group{place}")
        if learned.modules:
            self.record.run(imported_again(self.binding), "may_refuse()")

    def build(
        self,
        globals_: int | Value[int] | None = 0,
        call: Call | None = None,
        guard: str = "",
        keeps_state: bool = False,
        **options: Any,
    ) -> Sampler:
        """A new sampler for this case. `globals_` picks the state that the global generators start in."""
        if globals_ is not None:
            self.seed_globals(globals_)
        call = call or self.prepare(**options)
        offers = known = self.setup.offers
        name = self.record.assign(
            "sampler",
            known.protocol.build.format(call=call.source) if known else call.source,
            guard or f"may_refuse({excused(self.case)})",
        )
        if self.record.names is not None:
            self.record.built.append(type(built := self.record.names[name.source]))
            if (offers := self.looks.get(type(built))) is None:
                is_helper = self.binding.wraps and not isinstance(self.binding.subject.factory, type)
                protocol = known.protocol if known and not is_helper else None
                offers = self.looks[type(built)] = offers_of(built, is_helper, protocol)
        sampler = Sampler(name, self.record, offers or self.offers, self.case, call)
        if sampler.offers.protocol.runs_in_workers and self.case.n_workers:
            sampler.in_workers(keeps_state, self.setup.is_torchs)
        return sampler

    def build_inner(self) -> Sampler:
        """What the subject would wrap, built alone."""
        self.seed_globals()
        self.take_rank()
        call = write_inner(self.record, self.binding, self.case, Options(self.rank))
        assert call.inner is not None
        return Sampler(
            call.inner, self.record, offers_of(call.inner.value, True), self.case, call, is_inner=True
        )

    def peak_bytes(self, steps: int) -> Value[int]:
        """The most memory that building a sampler and taking some steps adds."""
        self.seed_globals()
        opening = self.offers.protocol.open.format(sampler=self.prepare().source, n=self.case.n)
        return self.record.assign(
            "peak", f"peak_bytes(lambda: {opening}, {steps})", "may_refuse(ValueError, AssertionError)"
        )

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
        body = Probe(self.setup, self.case, Record(None, self.setup.journal))
        body.rank = self.rank
        return body

    def define(self, calls: Callable[["Probe", Value[int]], Any]) -> Value[Callable[[int], Any]]:
        """A recorded function of one number, from the calls that `calls` makes and what it returns."""
        body, name = self.sketch(), self.record.new_name(calls.__name__)
        parameter = calls.__code__.co_varnames[1]
        body.record.stems = self.record.stems  # so that it can use this record's samplers too
        body.record.run(f"return {source(calls(body, Value(parameter, body.record)))}")
        self.record.run(f"def {name}({parameter}):\n" + textwrap.indent("\n".join(body.record.lines), "    "))
        assert self.record.names is not None
        self.record.functions.add(name.source)
        self.record.names[name.source] = self._watched(name.value)
        return name

    def remembering(self, function: Value[Callable[[int], Any]]) -> Value[Callable[[int], Any]]:
        """A defined function of a seed, whose first results serve both a look ahead and the test."""
        assert self.record.names is not None
        anew, first_few = function.value, cache(function.value)
        self.record.names[function.source] = lambda seed: (first_few if seed <= SEEDS_KEPT else anew)(seed)
        return function

    def term(self, function: Callable[..., Seen], /, *arguments: Any, **named: Any) -> Value[Seen]:
        """The expression that calls a plain function. Nothing runs until it is used."""
        parts = [*map(self.written, arguments), *(f"{k}={self.written(v)}" for k, v in named.items())]
        return Value(f"{self.name_of(function)}({', '.join(parts)})", self.record)

    def call(self, function: Callable[..., Seen], /, *arguments: Any, **named: Any) -> Value[Seen]:
        """Calls a plain function on values from this probe, or on literals. The script does so too."""
        return self.record.assign("result", self.term(function, *arguments, **named), is_rules=True)

    def let(self, stem: str, expression: Value[Seen], guard: str = "") -> Value[Seen]:
        """Runs an expression that uses the sampler, once. An error in it is the sampler's crash."""
        return self.record.assign(stem, expression, guard)

    def promised(self, name: str) -> Value[Any]:
        """The function that the subject gives as this promise."""
        return Value(f"promised_{name}", self.record)

    def name_of(self, function: Callable[..., Any]) -> Value[Any]:
        if helpers.is_helper(function):
            return Value(function.__name__, self.record)
        stem = re.sub(r"\W", "", getattr(function, "__name__", "function"), flags=re.ASCII)
        name = self.record.new_name(stem)
        self.record.lines.append(definition_of(function, name.source))
        if self.record.names is not None:
            self.record.names[name.source] = function
        return name

    def written(self, argument: Any) -> str:
        if argument is self.case:
            return _case_source(self.case)
        if callable(argument) and inspect.isroutine(argument):
            return str(self.name_of(argument))
        for key, each in self.case.config.given.items() if is_long(argument) else ():
            if isinstance(each, Choice) and getattr(self.case, key) is argument:
                return source(each)
        for each in self.case.config.given.values():
            if isinstance(each, Loaded) and each.value is argument:
                return f"np.asarray({each!r}).tolist()"
        # A long list of the case's is written as its formula.
        formulas = (each for each in self.case.config.given.values() if isinstance(each, Formula))
        if isinstance(argument, Value):
            return argument.source
        return source(next((each for each in formulas if vars(each).get("value", ...) is argument), argument))

    def standalone(self, code: str) -> str:
        """`code` with the imports and helpers that another interpreter needs to run it."""
        imports, definitions = helpers.source_for(code, passes.MAX_ITEMS)
        return "\n".join([*imports, *import_lines(self.binding, code), *definitions, code])

    def expect(
        self, condition: Value[Any] | str, message: str, *shown: Any, _evidence: Evidence | None = None
    ) -> None:
        """Fails unless the condition holds. Each `{}` in the message shows one value."""
        if not isinstance(condition, Value | str):
            raise TypeError(f"expect needs a condition made from the probe's values, got {condition!r}")
        if not self.record.evaluate(str(condition)):
            values = ", ".join(f"show({self.written(each)})" for each in shown)
            text = f"{message!r}.format({values})" if shown else repr(message)
            self._fail(self.record.evaluate(text), f"assert {condition!s}, {text}", _evidence)

    def expect_equal(
        self, left: Any, right: Any, message: str = "{} is not {}", *, _evidence: Evidence | None = None
    ) -> None:
        """Fails unless the two are equal. Each is a value from this probe, or a literal."""
        self.expect(Value(source(left), self.record) == right, message, left, right, _evidence=_evidence)

    def expect_no(
        self, problem: Value[str | None], context: str = "", evidence: Evidence | None = None
    ) -> None:
        """Fails if the expression, which describes a problem, gives anything."""
        self.record.run(f"problem = {problem!s}", is_rules=True)
        if found := self.record.evaluate("problem"):
            text = f"{context!r} + problem" if context else "problem"
            self._fail(context + found, f"assert not problem, {text}", evidence)
        self.record.lines.pop()  # a check that passed is only noise in a script

    def expect_clear(
        self,
        judge: Callable[..., str | None],
        *arguments: Any,
        context: str = "",
        evidence: Evidence | None = None,
    ) -> None:
        """As `expect_no`, for a function of what was already read. It is written down only if it objects."""
        if judge(*map(_read, arguments)):
            self.expect_no(self.term(judge, *arguments), context, evidence)

    def fail(self, condition: str, message: str, evidence: Evidence) -> NoReturn:
        """For a violation that a judge has found. The condition is what its script asserts."""
        self._fail(message, f"assert {condition}, {message!r}", evidence)

    def _fail(self, message: str, assertion: str, evidence: Evidence | None) -> NoReturn:
        raise Violation(message, [*self.record.lines, assertion], self.case, evidence or Evidence())

    def _watched(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Thousands of passes may outlast the timeout, so it holds for each one."""

        def watched(argument: Any) -> Any:
            if not self.setup.journal.expect_progress():
                raise Skip(OUT_OF_TIME)
            return function(argument)

        return watched


def _read(argument: Any) -> Any:
    if type(argument) is list and argument and isinstance(argument[0], Value):
        return [each.value for each in argument]
    return argument.value if isinstance(argument, Value) else argument


def _case_source(case: Case) -> str:
    given = case.config.given
    names = case.binding.keys.keys() | given.keys()
    names |= {each.name for level in case.binding.levels for each in level.parameters if not each.key}
    values = {
        name: given.get(case.binding.keys.get(name, name), getattr(case, name)) for name in sorted(names)
    }
    texts = {
        name: source(value)
        if case.binding.keys.get(name, name) in given or name in given
        else default_source(case.binding, name, value)
        for name, value in values.items()
    }
    parts = [f"{name}={text}" for name, text in texts.items() if text]
    if case.binding.names("classes") and "labels" in given:
        parts.append(f"classes=categorical({source(given['labels'])})")
    return f"SimpleNamespace({', '.join(parts)})"


def once_a_case(look: Callable[Concatenate[Probe, More], Seen]) -> Callable[Concatenate[Probe, More], Seen]:
    """For a look ahead, whose answer all the probes of one case can share."""

    @wraps(look)
    def remembered(probe: Probe, /, *more: More.args, **named: More.kwargs) -> Seen:
        key = (look, more, *named.items())
        looks: dict[object, Seen] = probe.looks
        if key not in looks:
            looks[key] = look(probe, *more, **named)
        return looks[key]

    return remembered


@once_a_case
def _offers(probe: Probe) -> Offers:
    return probe.scratch().build().offers
