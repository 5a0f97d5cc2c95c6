"""A rule builds these expressions with Python's own operators, and a script repeats them."""

from collections.abc import Callable
from typing import Any, Generic, NoReturn, Protocol, TypeVar

from ..roles.values import source

T = TypeVar("T", covariant=True)


_BINDS = {"and": 0, "or": 0, **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in"), 2)}
_WHOLE = 4  # an expression that never needs brackets


class Evaluator(Protocol):
    def evaluate(self, expression: str) -> Any: ...


def _operator(template: str) -> Callable[["Value[Any]", Any], "Value[Any]"]:
    def apply(left: "Value[Any]", right: Any) -> "Value[Any]":
        # `and` and `or` bind most loosely, then comparisons, and then arithmetic.
        binds = _BINDS.get(template.split()[1], 3)
        operands = (
            str(operand) if getattr(operand, "binds", 0) > binds else source(operand)
            for operand in (left, right)
        )
        return Value(template.format(*operands), left.record, binds)

    return apply


class Value(Generic[T]):
    """A value is an expression in the record. In an f-string it stands for its source."""

    __slots__ = ("binds", "record", "source")
    __array_ufunc__ = None  # so that `np.int64(3) == value` is left to this class

    def __init__(self, source: str, record: Evaluator, binds: int = _WHOLE) -> None:
        self.source, self.record, self.binds = source, record, binds

    def __repr__(self) -> str:
        return f"({self.source})" if self.binds < _WHOLE else self.source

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
        return Value(f"not {self!r}", self.record, 1)

    def attribute(self, name: str) -> "Value[Any]":
        return Value(f"{self!r}.{name}", self.record)

    __hash__ = object.__hash__
    __eq__, __ne__ = _operator("{} == {}"), _operator("{} != {}")  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = (_operator(f"{{}} {symbol} {{}}") for symbol in ("<", "<=", ">", ">="))
    __add__, __sub__, __mul__, __mod__ = (_operator(f"{{}} {symbol} {{}}") for symbol in "+-*%")
    __radd__, __rsub__, __rmul__ = (_operator(f"{{1}} {symbol} {{0}}") for symbol in "+-*")
    __floordiv__, __truediv__ = _operator("{} // {}"), _operator("{} / {}")
    __and__, __or__, holds = _operator("{} and {}"), _operator("{} or {}"), _operator("{1} in {0}")
