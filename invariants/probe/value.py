"""Expressions that a rule builds with Python's own operators, and that a script repeats."""

from collections.abc import Callable
from typing import Any, Generic, NoReturn, Protocol, TypeVar

from ..values import source

T = TypeVar("T", covariant=True)


class Evaluator(Protocol):
    def evaluate(self, expression: str) -> Any: ...


def _operator(template: str) -> Callable[["Value[Any]", Any], "Value[Any]"]:
    def apply(left: "Value[Any]", right: Any) -> "Value[Any]":
        return Value(template.format(source(left), source(right)), left.record, is_compound=True)

    return apply


class Value(Generic[T]):
    """An expression in the record. In an f-string it stands for its source."""

    __array_ufunc__ = None  # so that `np.int64(3) == value` is left to this class

    def __init__(self, source: str, record: Evaluator, is_compound: bool = False) -> None:
        self.source, self.record, self.is_compound = source, record, is_compound

    def __repr__(self) -> str:
        return f"({self.source})" if self.is_compound else self.source

    def __str__(self) -> str:
        return self.source

    def __format__(self, _: str) -> str:
        return repr(self)

    @property
    def value(self) -> T:
        result: T = self.record.evaluate(self.source)
        return result

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"{self} is a recorded expression, which is neither true nor false. Give it to probe.expect, "
            "join conditions with & and |, or read its .value"
        )

    def __iter__(self) -> NoReturn:
        raise TypeError(f"{self} is a recorded expression. Loop over it in a function given to probe.call")

    def __getitem__(self, key: Any) -> "Value[Any]":
        return Value(f"{self!r}[{source(key)}]", self.record)

    def __call__(self, *arguments: Any) -> "Value[Any]":
        return Value(f"{self!r}({', '.join(map(source, arguments))})", self.record)

    def __invert__(self) -> "Value[bool]":
        return Value(f"not {self!r}", self.record, is_compound=True)

    def attribute(self, name: str) -> "Value[Any]":
        return Value(f"{self!r}.{name}", self.record)

    __hash__ = object.__hash__
    __eq__, __ne__ = _operator("{} == {}"), _operator("{} != {}")  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = (_operator(f"{{}} {each} {{}}") for each in ("<", "<=", ">", ">="))
    __add__, __sub__, __mul__, __mod__ = (_operator(f"{{}} {each} {{}}") for each in "+-*%")
    __radd__, __rsub__, __rmul__ = (_operator(f"{{1}} {each} {{0}}") for each in "+-*")
    __floordiv__, __truediv__ = _operator("{} // {}"), _operator("{} / {}")
    __and__, __or__, holds = _operator("{} and {}"), _operator("{} or {}"), _operator("{1} in {0}")
