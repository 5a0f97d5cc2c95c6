"""An example holds the arguments of one real call, from which every case of a subject is built."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, cached_property
from inspect import Parameter
from types import FrameType
from typing import Any

from ..errors import CannotCheck, blamed
from ..roles.values import Kept
from ..roles.withheld import withheld
from ..runtime.passes import attempt
from .calls import Call, call_in, identity_of
from .configs import Enclosing
from .declaration import Subject, factory_name
from .holders import SourceOf
from .naming import REQUIRED
from .opening import Opener, is_number, plain
from .signature import parameters_of


@dataclass(eq=False)
class Example:
    fields: list[tuple[Enclosing, Parameter]]  # the factory's parameters, with a config's fields in its place
    arguments: dict[str, Any]  # by name, without those that were left at their defaults
    place: str  # the file and line of the call
    setup: tuple[str, ...] = ()  # the methods that prepare it for its first pass. Each owns its parameters
    inherited: frozenset[str] = frozenset()  # what only **kwargs would take, and the call does not pass
    notes: tuple[str, ...] = ()  # on what could not be varied, for the report
    is_one_of_several: bool = False  # it reads a number of ranks above 1, which stays as it is
    may_be_no_sampler: bool = False  # the user did not name its class, and only `__iter__` suggests a sampler
    _copies: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def objects(self) -> dict[str, Any]:
        """Give the arguments that are more than a number. Their content is never shown or stored."""
        return {name: value for name, value in self.arguments.items() if not is_number(value)}

    @cached_property
    def shared(self) -> list[str]:
        """Give the arguments that cannot be copied, and so are the same object in every case."""
        return [name for name, value in self.objects.items() if attempt(deepcopy, value)]

    def offer_copies(self) -> None:
        """Let the recorded lines of this process get each object through `fill_in`."""
        for name in self.objects:
            withheld(Kept(name).description, lambda name=name: self.copy_of(name))  # type: ignore[misc]

    def copy_of(self, name: str) -> Any:
        """Return a new copy of an argument. One build's are copied together, to keep shared references."""
        if name not in self._copies:
            as_they_are = {id(self.objects[shared]): self.objects[shared] for shared in self.shared}
            self._copies = deepcopy(self.objects, as_they_are)
        return self._copies.pop(name)

    def forget_copies(self) -> None:
        """Drop the copies that a build has left, or the next build would mix two sets of copies."""
        self._copies.clear()

    def yields_nothing(self) -> str:
        """Word the error for a call that yields no row when it is made again."""
        cause = f"; {' or '.join(self.shared)} cannot be copied, and may be used up" if self.shared else ""
        return f"the call at {self.place} yields nothing{cause}"


def example_of(subject: Subject) -> Example | None:
    """Return the subject's example, if it has one. A function under `example=` is run once to get it."""
    given = subject.promises.example
    return given if given is None or isinstance(given, Example) else _intercept(subject.factory, given)


def from_call(factory: Any, call: Call) -> Example:
    """Make an example from a call. An argument that holds a varied role is replaced by its members."""
    parameters, values = _with_values(parameters_of(factory), call)
    fields, arguments = list[tuple[Enclosing, Parameter]](), dict[str, Any]()
    opener = Opener(SourceOf(factory), set(values))
    for parameter in parameters:
        value = values.get(parameter.name, parameter.default)
        if members := opener.members(parameter.name, value) if value is not parameter.default else []:
            fields += [(member.owners, member.parameter) for member in members]
            arguments |= {member.parameter.name: member.value for member in members}
        elif value is not REQUIRED:  # a base class's parameter may be filled on the way there
            fields.append(((), parameter))
            arguments |= {} if value is parameter.default else {parameter.name: value}
    inherited = frozenset(parameter.name for parameter in parameters) - values.keys()
    setup: list[str] = []
    for step in call.setup:
        method = step.identity[1].rpartition(".")[2]
        if method in setup or step.extra or not step.named.keys().isdisjoint(arguments):
            raise CannotCheck(
                f"the call of {method}() at {step.place} prepares the sampler, and cannot be made again in "
                "each case: it comes twice, or its arguments have no names of their own. Write a function "
                "that builds and prepares the sampler, and check that"
            )
        # The constructor may have a parameter of the same name, which keeps its default.
        fields = [(owners, member) for owners, member in fields if member.name not in step.named]
        fields += [(((method, dict),), Parameter(name, Parameter.KEYWORD_ONLY)) for name in step.named]
        arguments |= step.named
        setup.append(method)
    arguments = {name: plain(value) for name, value in arguments.items()}
    return Example(
        fields, arguments, call.place, tuple(setup), inherited, tuple(opener.notes), opener.is_one_of_several
    )


def _with_values(parameters: list[Parameter], call: Call) -> tuple[list[Parameter], dict[str, Any]]:
    """Return the parameters, with any more that `*args` and `**kwargs` took, and the value of each."""
    values = dict(call.named)
    by_position = [one for one in parameters if one.kind is not one.KEYWORD_ONLY]
    unfilled = [one for one in by_position if one.name not in values]
    if unfilled and unfilled[0].kind is Parameter.VAR_POSITIONAL:
        values[unfilled[0].name] = call.extra
    elif len(call.extra) <= len(unfilled):  # they are handed on to a base class
        values |= {parameter.name: value for parameter, value in zip(unfilled, call.extra, strict=False)}
    else:
        filled = (one for one in by_position if one.name in values)
        positions = [one.replace(kind=one.POSITIONAL_ONLY, default=REQUIRED) for one in filled]
        keywords = [one for one in parameters if one.name in values and one not in by_position]
        parameters = [*positions, Parameter("args", Parameter.VAR_POSITIONAL), *keywords]
        values["args"] = call.extra
    known = {parameter.name for parameter in parameters}
    others = [Parameter(name, Parameter.KEYWORD_ONLY) for name in values if name not in known]
    return parameters + others, values


class _Intercepted(BaseException):
    """This stops the user's function at the call, so that the sampler never runs in the gate's process."""


@cache
def _intercept(factory: Any, example: Callable[[], Any]) -> Example:
    """Run the user's function up to its call of the factory, and take that call's arguments."""
    wanted, calls = identity_of(factory), list[Call]()
    names = ("__init__", wanted[1].rpartition(".")[2])

    def on_event(frame: FrameType, event: str, _: Any) -> None:
        call = call_in(frame, os.getcwd()) if event == "call" and frame.f_code.co_name in names else None
        if call and call.identity == wanted:
            calls.append(call)
            raise _Intercepted

    profiler = sys.getprofile()
    try:
        with redirect_stdout(sys.stderr):
            sys.setprofile(on_event)
            built = example()
            if hasattr(built, "__next__"):
                next(built, None)  # a generator function begins only now
    except _Intercepted:
        pass
    except (Exception, SystemExit) as error:
        raise CannotCheck(blamed("the function given as example=", error)) from None
    finally:
        sys.setprofile(profiler)
    if not calls:
        raise CannotCheck(f"the function given as example= never calls {factory_name(factory)}")
    return from_call(factory, calls[0])
