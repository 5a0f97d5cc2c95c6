"""A contract is the record of terms that every judge reads beside a trace."""

from dataclasses import dataclass, fields
from typing import Any, Generic, Literal, NamedTuple, TypeVar

T = TypeVar("T")
# A sampler of the user's own may lose or repeat less than this share of the rows, as by filling buckets.
TOLERATED_SHARE = 0.05
Source = Literal["declared", "observed", "assumed"]


@dataclass(frozen=True, slots=True)
class Term(Generic[T]):
    value: T
    source: Source = "assumed"
    because: str = "nothing says otherwise"


MOVING_TAIL = Term("dropped", "observed", "len() leaves out a tail, which has other rows in each epoch")
STAYING_TAIL = Term("padded", "observed", "on this data, its tail has mostly the same rows in each epoch")


class Tail(NamedTuple):
    """This holds the short ends that a coverage of "padded", "dropped" or "rounded" allows for."""

    groups: int = 1  # each class, bucket or source may have its own
    steps: int = 1  # that the rows are rounded to; a step is one batch on every rank and in every worker
    batch: int = 0  # the rows in a batch; 0 where the trace is to show that
    # What all of them together may lose or repeat, beyond one step, as a share of the rows.
    most_share: float = 0.25
    fills_shares: bool = False  # each rank may repeat its own rows until it has as many as the largest share


@dataclass(frozen=True, slots=True)
class Contract:
    # "exact", "padded", "dropped", "rounded" (padded or dropped), "subset" or "any".
    coverage: Term[str] = Term("exact")
    tail: Term[Tail] = Term(Tail())
    repeats: Term[int] = Term(1)  # how often each row comes in an epoch
    kept_lengths: Term[tuple[float, float] | None] = Term(None)  # rows of other lengths may be left out
    left_out: Term[frozenset[int]] = Term(frozenset())  # rows that are not due
    length: Term[str] = Term("exact")  # or "estimate", or "endless"
    draws: Term[int | None] = Term(None)  # the rows in a pass
    equal_steps: Term[bool | Literal["unless exact"]] = Term(True)
    # "fixed"; "varied", by some randomness; or "shuffled", into so many orders that no two agree by chance.
    order: Term[str] = Term("varied")
    seeded: Term[bool] = Term(True)  # a restart can know the order of an epoch that has not begun
    batch_size: Term[int | None] = Term(None)  # the most rows in a batch
    full_batches: Term[bool] = Term(False)
    empty_batches: Term[bool] = Term(False)  # a batch may hold no row, as in Poisson sampling
    larger_batches: Term[bool] = Term(False)  # a batch may hold more rows than `batch_size`
    budget: Term[float | None] = Term(None)  # the most that the lengths of a batch may sum to
    batches: Term[Any] = Term(None)  # "one_class", or a function of a batch's rows
    shares: Term[Any] = Term(None)  # of the draws, for each class or source
    cursor: Term[bool] = Term(False)  # a pass goes on where the last one was left

    @classmethod
    def declaring(cls, **values: Any) -> "Contract":
        return cls(**{name: Term(value, "declared", "it is declared") for name, value in values.items()})

    def as_json(self) -> dict[str, dict[str, Any]]:
        terms = {term.name: getattr(self, term.name) for term in fields(self)}
        return {
            name: {"value": _as_json(term.value), "source": term.source, "because": term.because}
            for name, term in terms.items()
        }


def _as_json(value: Any) -> Any:
    if isinstance(value, Tail):
        return value._asdict()
    if isinstance(value, frozenset):
        return len(value)
    if isinstance(value, tuple):
        return [None if bound in (float("inf"), -float("inf")) else bound for bound in value]
    return "a function" if callable(value) else value
