"""An invariant builds and calls its sampler through a probe."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar

from ..cases.case import Case
from ..roles.formulas import Formula
from ..roles.values import Choice, Kept, Loaded, is_long, source
from ..runtime.generators import seed_globals
from ..runtime.passes import show
from .arguments import ConstructorCall, Options, case_source, excused, write_call, write_inner
from .function import Function
from .handles import Sampler
from .namespace import is_in_namespace
from .protocols import Offers, offers_of
from .record import Evidence, Record, Skip, Unmet
from .references import definition_of, imported_again
from .setup import Setup
from .value import Value

More = ParamSpec("More")
Seen = TypeVar("Seen")


class Probe:
    """A probe builds samplers for one case, and records every call so that a finding has its script."""

    def __init__(self, setup: Setup, case: Case, record: Record | None = None) -> None:
        self.setup, self.case = setup, case
        self.binding, self.promises = case.binding, case.binding.promises
        self.record = record or Record(dict(setup.names), setup.journal)
        setup.records.append(self.record)
        self.rank: int | Value[int] = case.checksum % case.world_size  # for a test that needs only one

    def scratch(self, case: Case | None = None) -> "Probe":
        """Give a probe for looking ahead, whose calls stay out of this one's script."""
        return Probe(self.setup, case or self.case)

    @property
    def offers(self) -> Offers:
        return self.setup.offers or _offers(self)

    @property
    def looks(self) -> dict[object, Any]:
        """Give what all the probes of this case have found out."""
        return self.setup.looks.setdefault(self.case, {})

    def skip(self, reason: str) -> NoReturn:
        """Leave this case out."""
        raise Skip(reason)

    def seed_globals(self, variant: int | Value[int] = 0) -> None:
        """Seed the global generators, differently for every rank and every variant."""
        self.record.run_helper(seed_globals, self.case.checksum + 1000 * self.rank + 10**5 * variant)

    def prepare(self, inner: Value[Any] | None = None, **options: Any) -> ConstructorCall:
        """Make the arguments, but not yet the call."""
        self.take_rank()
        return write_call(self.record, self.binding, self.case, Options(self.rank, **options), inner)

    @property
    def joins_simulated_group(self) -> bool:
        return bool(self.promises.process_group or self.binding.learned.group) and not self.setup.real_ranks

    def building(self) -> AbstractContextManager[None]:
        """Mark a block that builds a sampler, since a simulated rank may then wait for the others."""
        if self.joins_simulated_group and self.case.world_size > 1:
            return self.setup.journal.building_on_ranks()
        return nullcontext()

    def take_rank(self) -> None:
        """Tell this rank to a sampler that does not ask its caller."""
        learned, place = self.binding.learned, f"({self.rank}, {self.case.world_size})"
        if learned.environment:
            self.record.run(f"export_rank{place}")
        if self.joins_simulated_group:
            self.record.run(f"join_group{place}")
        if learned.modules:
            self.record.run(imported_again(self.binding), "may_refuse()")
        if learned.constants:
            self.record.run(learned.constants, "may_refuse(Exception)")

    def build(
        self,
        globals_: int | Value[int] | None = 0,
        call: ConstructorCall | None = None,
        guard: str = "",
        keeps_state: bool = False,
        **options: Any,
    ) -> Sampler:
        """Build a new sampler for this case. `globals_` picks the global generators' first state."""
        if globals_ is not None:
            self.seed_globals(globals_)
        call = call or self.prepare(**options)
        offers = known = self.setup.offers
        building = known.protocol.build.format(call=call.source) if known else call.source
        with self.building():
            name = self.record.assign("sampler", building, guard or f"may_refuse({excused(self.case)})")
        if self.record.names is not None:
            self.record.built.append(type(built := self.record.names[name.source]))
            if (offers := self.looks.get(type(built))) is None:
                is_helper = self.binding.wraps and not isinstance(self.binding.subject.factory, type)
                protocol = known.protocol if known and not is_helper else None
                offers = self.looks[type(built)] = offers_of(built, is_helper, protocol)
        sampler = Sampler(name, self.record, offers or self.offers, self.case, call)
        if self.setup.only_worker is not None:
            self.record.run(f"act_as_worker({self.setup.only_worker}, {self.case.n_workers})")
        elif sampler.offers.protocol.runs_in_workers and self.case.n_workers:
            sampler.in_workers(keeps_state, self.setup.is_torchs)
        return sampler

    def build_inner(self) -> Sampler:
        """Build what the subject would wrap, by itself."""
        self.seed_globals()
        self.take_rank()
        call = write_inner(self.record, self.binding, self.case, Options(self.rank))
        assert call.inner is not None
        offers = offers_of(call.inner.value, from_helper=True)
        return Sampler(call.inner, self.record, offers, self.case, call, is_inner=True)

    def new_pass(self) -> str:
        """Make the arguments, and give the source of a function that builds a sampler and opens a pass."""
        self.seed_globals()
        return "lambda: " + self.offers.protocol.open.format(sampler=self.prepare().source, n=self.case.n)

    def ranks(self) -> Iterator[int]:
        """Make each rank the current one in turn. Finish with one before going on to the next."""
        for rank in range(self.case.world_size):
            self.rank = rank
            yield rank

    def build_ranks(self) -> Iterator[Sampler]:
        """Build a sampler for each rank, each with other global generators, as in separate processes."""
        return (self.build() for _ in self.ranks())

    def sketch(self) -> "Probe":
        """Give a probe whose lines are written down but not run."""
        body = Probe(self.setup, self.case, Record(None, self.setup.journal))
        body.rank = self.rank
        return body

    def function_source(self, name: Value[Any], parameters: str, calls: Callable[["Probe"], Any]) -> str:
        """Give a function that makes the calls which `calls` makes, and returns what it returns."""
        body = self.sketch()
        body.record.stems = self.record.stems  # so that it can use this record's samplers too
        body.record.run(f"return {source(calls(body))}")
        return f"def {name}({parameters}):\n" + textwrap.indent("\n".join(body.record.lines), "    ")

    def define(self, calls: Callable[["Probe", Value[int]], Any], remembers: bool = False) -> Function:
        """Record a function of one number. If it `remembers`, its first results are computed only once."""
        name, number = self.record.new_name(calls.__name__), calls.__code__.co_varnames[1]
        text = self.function_source(name, number, lambda body: calls(body, Value(number, body.record)))
        self.record.run(text)
        return Function(name, self.record, {} if remembers else None)

    def term(self, function: Callable[..., Seen], /, *arguments: Any, **named: Any) -> Value[Seen]:
        """Give the expression that calls a plain function. Nothing runs until it is used."""

        def written(argument: Any) -> str:
            return case_source(self.case, function) if argument is self.case else self.written(argument)

        parts = [*map(written, arguments), *(f"{key}={written(value)}" for key, value in named.items())]
        return Value(f"{self.name_of(function)}({', '.join(parts)})", self.record)

    def call(self, function: Callable[..., Seen], /, *arguments: Any, **named: Any) -> Value[Seen]:
        """Call a plain function on values from this probe, or on literals. The script does so too."""
        return self.record.assign("result", self.term(function, *arguments, **named), is_own_code=True)

    def let(self, stem: str, expression: Value[Seen], guard: str = "") -> Value[Seen]:
        """Run an expression that uses the sampler, once. An error in it is the sampler's crash."""
        return self.record.assign(stem, expression, guard)

    def promised(self, name: str) -> Value[Any]:
        """Give the function that the subject gives as this promise."""
        return Value(f"promised_{name}", self.record)

    def show(self, stem: str, expression: object) -> Value[Any]:
        """Name a value that the script is to compute and print. Nothing runs now."""
        text = str(expression)
        return Value(text, self.record) if text.isidentifier() else self.record.write(stem, text)

    def name_of(self, function: Callable[..., Any]) -> Value[Any]:
        if is_in_namespace(function):
            return Value(function.__name__, self.record)
        if function not in self.record.named:
            stem = re.sub(r"\W", "", getattr(function, "__name__", "function"), flags=re.ASCII)
            name = self.record.named[function] = self.record.new_name(stem)
            self.record.keep(definition_of(function, name.source))
            if self.record.names is not None:
                self.record.names[name.source] = function
        return self.record.named[function]

    def written(self, argument: Any) -> str:
        """Write an argument as source. A long value of the case's is written as the way to make it."""
        if isinstance(argument, Value):
            return argument.source
        if inspect.isroutine(argument):
            return str(self.name_of(argument))
        for key, value in self.case.config.given.items():
            match value:
                case Choice() if is_long(argument) and getattr(self.case, key) is argument:
                    return source(value)
                case Formula() if vars(value).get("value", ...) is argument:
                    return source(value)
                case Kept() if key == "labels" and self.case.labels is argument:
                    return f"np.unique(np.asarray({value.source}), return_inverse=True)[1].tolist()"
                case Kept() if getattr(self.case, key) is argument:
                    return f"np.asarray({value.source}).tolist()"
                case Loaded() if value.value is argument:
                    return f"np.asarray({value!r}).tolist()"
        return source(argument)

    def expect(
        self, condition: Value[Any], message: str, *shown: Any, _evidence: Evidence | None = None
    ) -> None:
        """Fail unless the condition holds. Each `{}` in the message shows one value."""
        if not isinstance(condition, Value):
            raise TypeError(
                f"expect needs a condition made from the probe's values, such as steps.count() < 3 or "
                f"probe.call(function, steps); got {condition!r}"
            )
        if not condition.value:
            self.fail(condition, self._filled(message, shown), _evidence)

    def expect_equal(
        self, left: Any, right: Any, message: str = "{} is not {}", *, _evidence: Evidence | None = None
    ) -> None:
        """Fail unless the two are equal. Each is a value from this probe, or a literal."""
        if not (Value(source(left), self.record) == right).value:
            message = self._filled(message, (left, right))
            got, due = self.show("got", source(left)), self.show("due", source(right))
            self.fail(f"{got} == {due}", message, _evidence)

    def fail(self, condition: Value[Any] | str, message: str, evidence: Evidence | None = None) -> NoReturn:
        """Fail the case. The script asserts the condition, which is false until the fault is mended."""
        lines = [*self.record.lines, f"assert {condition!s}, {message!r}"]
        raise Unmet(message, lines, self.case, evidence or Evidence())

    def _filled(self, message: str, shown: tuple[Any, ...]) -> str:
        values = [one if one is self.case else self.record.evaluate(self.written(one)) for one in shown]
        return message.format(*map(show, values)) if shown else message


def once_a_case(look: Callable[Concatenate[Probe, More], Seen]) -> Callable[Concatenate[Probe, More], Seen]:
    """Cache a look ahead, so that all the probes of one case share its answer."""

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
