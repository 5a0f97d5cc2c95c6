"""Define `subject()`, which joins a sampler's class or factory to its promises."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import update_wrapper
from typing import Any

from ..errors import CannotCheck
from .promises import Promises

MARK = "__samplercheck__"


class Subject:
    """This is a class or factory with its promises. Calling the subject calls the factory."""

    def __init__(
        self, factory: Callable[..., Any], promises: Promises, module: str | None = None, origin: Any = None
    ) -> None:
        update_wrapper(self, factory, updated=())
        self.factory, self.promises, self.declared_in = factory, promises, module
        # This is the declaration that a module holds, where this one adds to it.
        self.origin: Subject = origin or self
        setattr(self, MARK, self)

    def promising(self, promises: Mapping[str, Any]) -> "Subject":
        """Return a copy that has these promises too."""
        return Subject(self.factory, self.promises.updated(promises), self.declared_in, self.origin)

    def with_example(self, factory: Callable[..., Any], example: Any) -> "Subject":
        """Return a copy for a real call. `factory` may be a second import of the same class."""
        return Subject(factory, replace(self.promises, example=example), self.declared_in, self.origin)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.factory(*args, **kwargs)

    def __repr__(self) -> str:
        return f"subject({self.name})"

    @property
    def variable(self) -> str | None:
        """Give the name of the variable that holds it in its declaring module, if one does."""
        values = getattr(sys.modules.get(self.declared_in or ""), "__dict__", {})
        return next((name for name, value in values.items() if declared(value) is self.origin), None)

    @property
    def name(self) -> str:
        if variable := self.variable:
            return f"{self.declared_in}:{variable}"
        return f"{public_module(self.factory)}:{factory_name(self.factory)}"


def subject(factory: Callable[..., Any] | None = None, /, **promises: Any) -> Any:
    """Declare what a sampler class or factory promises. Call it, or use it as a decorator."""
    module = sys._getframe(1).f_globals.get("__name__")
    Promises().updated(promises)  # a mistake is reported on the line that made it

    def declare(target: Callable[..., Any]) -> Any:
        base = as_subject(target)
        declaration = Subject(base.factory, base.promises.updated(promises), module)
        if (factory is None or not promises) and _being_defined(target):
            # A decorated class stays a class, so that isinstance, subclassing and pickle still work.
            setattr(target, MARK, declaration)
            return target
        return declaration

    return declare if factory is None else declare(factory)


def declared(value: Any) -> Subject | None:
    """Return the subject that a value is, or that a decorated class carries, or else None."""
    if type(value) is Subject:
        return value
    return vars(value).get(MARK) if issubclass(type(value), type) else None


def as_subject(target: Any) -> Subject:
    if found := declared(target):
        return found
    if not callable(target):
        raise CannotCheck(
            f"the target is an instance of {type(target).__name__}; "
            "give its class, or a function that builds it, so that its arguments can be varied"
        )
    return Subject(target, Promises())


def factory_name(factory: Any) -> str:
    return str(getattr(factory, "__name__", None) or getattr(factory, "func", type(factory)).__name__)


def public_module(value: Any) -> str:
    """Return the shortest module path that exports `value`, since private modules move in releases."""
    parts = str(getattr(value, "__module__", "")).split(".")
    for length in range(1, len(parts)):
        module = sys.modules.get(".".join(parts[:length]))
        if module and vars(module).get(factory_name(value)) is value:
            return ".".join(parts[:length])
    return ".".join(parts)


def _being_defined(target: Any) -> bool:
    """Say whether the target is a class that its module does not hold yet, as inside a decorator."""
    if not isinstance(target, type):
        return False
    return getattr(sys.modules.get(target.__module__), target.__name__, None) is not target
