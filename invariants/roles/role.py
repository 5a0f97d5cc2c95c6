"""One record holds all that the gate knows about a role."""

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
    """This is an option such as "sorted labels", which keeps its meaning when the number of rows changes."""

    name: str  # of a formula, or of an entry in the role's own table
    k: int = 2  # how many distinct values
    u: int | None = None  # the length of a run; by default a chunk, since chunk samplers refuse shorter runs


@dataclass(frozen=True, eq=False)
class Form:
    """A form turns a role's value into the source of an argument, such as a list of n rows."""

    template: str = "{value}"
    is_value: bool = False  # the argument is the value itself, so `params=` can give the role's values
    needs: str = ""  # a package that must be installed
    is_input: bool = False  # the argument is the caller's data, which the sampler must not change


AS_IS, AS_INPUT = Form(is_value=True), Form(is_value=True, is_input=True)
CONTAINERS = {"list": "{}", "array": "np.array({})", "tensor": "torch.tensor({})"}


@dataclass(frozen=True)
class Drawn:
    """This holds what Hypothesis has drawn of a case so far, for the next role's strategy to build on."""

    reach: Any  # the largest number of rows, batch size and number of ranks to draw
    n: int
    recipe: Mapping[str, Any]


def by_formula(shape: Shape, case: Any) -> Any:
    """Resolve a shape into the list that its formula gives for the case's number of rows."""
    return formula(shape.name, case.n, shape.k, shape.u or case.chunk_size)


def by_size(values: Mapping[str, Callable[[int], Any]]) -> Callable[[Shape, Any], Any]:
    """Make a resolver from a table that has a function of the number of rows for each shape."""
    return lambda shape, case: values[shape.name](case.n)


def named(form: Form, names: str) -> dict[str, Form]:
    """Give one form to each of the parameter names, which are separated by spaces."""
    return dict.fromkeys(names.split(), form)


def shapes(*names: str) -> list[Any]:
    return [Shape(name) for name in names]


def is_count(value: Any, _: Any = None) -> bool:
    return type(value) is int and 0 < value <= MOST_ROWS


def size_of_numbers(value: Any) -> int:
    """Return the length of a list of numbers, or 0 for any other value."""
    if isinstance(value, Formula):
        return value.n
    return len(value) if isinstance(value, list) and all(type(item) in (int, float) for item in value) else 0


@dataclass(frozen=True, eq=False)
class Role:
    """This is one kind of parameter: the names that it goes by, and the values to try for it."""

    key: str  # its name on a case
    about: str  # its description in the docs
    # Parameter names, matched without case. Where a subject has two of them, the earlier one is filled.
    names: Mapping[str, Form]
    small: Sequence[Any] | Callable[[int], list[Any]]  # the grid's options, or a function of the seed
    vague: tuple[str, ...] = ()  # names that count only for a required parameter, if no other has the role
    # Regular expressions for the name of a required parameter that nothing else fills.
    patterns: Mapping[str, Form] = field(default_factory=dict)
    may_repeat: bool = False  # several parameters can share it, as source and target lengths do
    plain: Any = None  # its value on a case whose subject does not take it
    strategy: Callable[[Drawn], Any] | None = None  # for Hypothesis; by default, one of `small`
    # Options for each purpose in cases/sized.py, or a function of the number of rows and the subject's roles.
    at_size: Mapping[str, Any] = field(default_factory=dict)
    resolve: Callable[[Shape, Any], Any] = by_formula  # turns a shape into its value on a case
    # Given a recipe and a purpose, returns the changes that make this role agree with the others.
    mend: Callable[[Mapping[str, Any], str], dict[str, Any]] | None = None
    makes_sense: Callable[[Any], bool] | None = None  # a case for which it is false is not tried
    smaller: Callable[[Any, int], Any] | None = None  # cuts a value down to fewer rows, for the shrinker
    scaled: Callable[[int, int], Any] | None = None  # its value in `memory-growth`, from rows and categories
    # Its value in a benchmark, from the workload and the values so far; by default, the first of `small`.
    workload: Callable[[Any, Mapping[str, Any]], Any] | None = None
    suits: Callable[[Any, Any], bool] = is_count  # validates a stored value, given the case's n
    containers: tuple[str, ...] = ()  # the keys of CONTAINERS that it is tried in, the usual one first
    # Where a parameter's own default stands among the options: "first", "mostly", "last" or "never".
    default: str = "first"
    gives_size: bool = False  # it tells the sampler how many rows there are
    per_row: bool = False  # it has one value for each row
    is_drawn_by: bool = False  # a sampler that takes it may repeat some rows and leave out others
    is_sorted_by: bool = False  # a sampler may sort the rows by it, or put them in buckets
    is_ordered: bool = True  # nearby numbers tend to fail alike, so the shrinker may step through them
    benchmarks_default: bool = False  # benchmarks leave it at its default, as most callers do

    def is_usable(self, default: Any) -> bool:
        """Say whether a default is a real value, and does not mean "decide for me", as None or -1 does."""
        if self.suits is is_count or self.plain == 1:
            return isinstance(default, int | float) and default > 0
        return isinstance(default, int | list | tuple | slice)
