"""What the gate knows about one kind of parameter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .formulas import Formula, formula

MOST_ROWS = 2_000_000  # in a saved case


class Default(Enum):
    OMITTED = "omitted"


OMITTED = Default.OMITTED  # the option of leaving a parameter at its default


@dataclass(frozen=True)
class Shape:
    """An option that depends on the number of rows, so that it keeps its meaning when that changes."""

    name: str
    k: int = 2
    u: int | None = None  # by default a chunk, since chunked samplers refuse shorter runs


@dataclass(frozen=True, eq=False)
class Form:
    """How a value is written as an argument."""

    template: str = "{value}"
    is_value: bool = False  # the argument is the value itself, so `params=` can give the role's values
    needs: str = ""  # a package
    is_input: bool = False  # the caller hands it over, and expects to keep it


AS_IS, AS_INPUT = Form(is_value=True), Form(is_value=True, is_input=True)
CONTAINERS = {"list": "{}", "array": "np.array({})", "tensor": "torch.tensor({})"}


@dataclass(frozen=True)
class Drawn:
    """What Hypothesis has chosen so far, and how far it may go."""

    reach: Any
    n: int
    recipe: Mapping[str, Any]


def by_formula(shape: Shape, case: Any) -> Any:
    return formula(shape.name, case.n, shape.k, shape.u or case.chunk_size)


def by_size(values: Mapping[str, Callable[[int], Any]]) -> Callable[[Shape, Any], Any]:
    return lambda shape, case: values[shape.name](case.n)


def named(form: Form, names: str) -> dict[str, Form]:
    return dict.fromkeys(names.split(), form)


def shapes(*names: str) -> list[Any]:
    return [Shape(name) for name in names]


def is_count(value: Any, _: Any = None) -> bool:
    return type(value) is int and 0 < value <= MOST_ROWS


def size_of_numbers(value: Any) -> int:
    """0 for anything but a list of numbers."""
    if isinstance(value, Formula):
        return value.n
    return len(value) if isinstance(value, list) and all(type(each) in (int, float) for each in value) else 0


@dataclass(frozen=True, eq=False)
class Role:
    key: str  # its name on a case
    about: str  # for the docs
    names: Mapping[str, Form]  # of parameters, in any case. Of two that mean the same, the first is filled
    small: Sequence[Any] | Callable[[int], list[Any]]  # for the grid; a function is given the search's seed
    vague: tuple[str, ...] = ()  # names that count only for a required parameter, if no other has the role
    # Expressions for the whole name of a required parameter that nothing else fills.
    patterns: Mapping[str, Form] = field(default_factory=dict)
    may_repeat: bool = False  # whether several such parameters can share it, as two sides' lengths do
    plain: Any = None  # what a case says where its subject does not take the role
    strategy: Callable[[Drawn], Any] | None = None  # for Hypothesis; by default, one of `small`
    # Options for each purpose in cases/sized.py. A function is given the rows and the subject's roles.
    at_size: Mapping[str, Any] = field(default_factory=dict)
    resolve: Callable[[Shape, Any], Any] = by_formula
    # Changes to a recipe that make this role agree with the others, for a purpose.
    mend: Callable[[Mapping[str, Any], str], dict[str, Any]] | None = None
    makes_sense: Callable[[Any], bool] | None = None
    smaller: Callable[[Any, int], Any] | None = None  # a value cut down to fewer rows
    scaled: Callable[[int, int], Any] | None = None  # for `memory-growth`, from rows and categories
    workload: Callable[[Any, Mapping[str, Any]], Any] | None = None  # by default, the first of `small`
    suits: Callable[[Any, Any], bool] = is_count  # whether a stored value, beside a case's n, is one
    containers: tuple[str, ...] = ()  # those that it is tried in, the usual one first
    # Where its default stands among the options: "first", "mostly", "last" or "never".
    default: str = "first"
    gives_size: bool = False  # whether it tells the sampler how many rows there are
    per_row: bool = False
    is_drawn_by: bool = False  # a sampler that takes it may repeat some rows and leave out others
    is_sorted_by: bool = False  # a sampler may sort the rows by it, or put them in buckets
    is_ordered: bool = True  # whether a nearer number is likelier to fail alike
    benchmarks_default: bool = False  # since that is how most people call it

    def is_usable(self, default: Any) -> bool:
        """Whether a default is a real value, and not a way of saying "decide for me"."""
        if self.suits is is_count or self.plain == 1:
            return isinstance(default, int | float) and default > 0
        return isinstance(default, int | list | tuple | slice)
