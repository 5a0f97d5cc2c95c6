"""Compare the splits by a field that names each row, such as an id, where their content shows no leak.

Each split may as well number its own rows. Then equal keys stand at equal indices, or beside other labels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...contract.runs import RunContract
from ...history.labels import is_irregular
from ...trace.counting import n_distinct
from ...trace.feeds import INDEX, FeedPass
from ...trace.model import Numbers
from ..verdicts import Undecided, Violation
from .comparable import IDENTIFYING_KINDS, MOSTLY, Likeness, some_ranks
from .matches import ODDS, compared

FEWEST_KEYS = 16  # different values of a field, for it to name rows
_CAUSE = "The splits overlap, unless one id may stand for different rows."


class Twins(NamedTuple):
    """These are the columns in which training and evaluation have one field."""

    trained: str
    scored: str
    name: str = ""
    kind: str = ""


def shared_keys(
    trained: list[FeedPass], scored: list[FeedPass], contract: RunContract, differ: bool
) -> Iterator[Violation | Undecided]:
    """Give an answer for each key that both splits have. `differ` says that their content was seen to."""
    longest, first = max(trained, key=lambda own: len(own.rows)), scored[0]
    fields = [
        Twins(own.column, other.column, own.name, own.kind)
        for own in longest.fields
        for other in first.fields
        if (own.name, own.kind) == (other.name, other.kind) and own.kind not in IDENTIFYING_KINDS
        if own.column in longest.columns and other.column in first.columns
    ]
    keys = [one for one in fields if _names_rows(longest, one.trained) and _names_rows(first, one.scored)]
    for key in keys:
        evidence = Likeness(f"field {key.name}", key.scored, [key.trained], is_conclusive=False)
        if not isinstance(answer := compared(evidence, trained, scored, contract), Violation | Undecided):
            continue
        others = [one for one in fields if one not in keys]
        indices, *labels = _at_equal_keys(trained, scored, key, [Twins(INDEX, INDEX), *others])
        labels = [pair for pair in labels if _chance_to_agree(pair[1]) ** len(pair[1]) < ODDS]
        if not all(_agree(*pair) for pair in labels):
            continue
        # A split that numbers its own rows gives equal indices, and any labels that follow a pattern.
        is_a_part = isinstance(answer, Violation) and longest.is_finished and not longest.facts.subset
        has_indices = not (longest.facts.is_stream or first.facts.is_stream)
        is_unexplained = np.mean(indices[0] == indices[1]) < MOSTLY if has_indices else is_a_part
        is_a_name, is_borne_out = key.kind != "number", any(is_irregular(values) for values, _ in labels)
        is_sure = is_borne_out or (is_unexplained and is_a_part and is_a_name and labels)
        if is_sure and not differ:
            yield answer
        elif is_borne_out or (is_unexplained and (labels or (is_a_name and not differ))):
            yield answer if isinstance(answer, Undecided) else Undecided(answer.message, cause=_CAUSE)


def _names_rows(side: FeedPass, column: str) -> bool:
    return n_distinct([side.columns[column]]) >= max(FEWEST_KEYS, len(side.columns[column]) / 2)


def _at_equal_keys(
    trained: list[FeedPass], scored: list[FeedPass], key: Twins, fields: list[Twins]
) -> list[tuple[Numbers, Numbers]]:
    """Give each field's values in both splits, for the rows with equal keys, in the evaluation's order."""

    def values(field: Twins) -> Iterator[Numbers]:
        for side, column in ((trained, field.trained), (scored, field.scored)):
            yield np.concatenate([own.columns.get(column, 0 * own.rows) for own in some_ranks(side)])

    keys, others = values(key)
    _, places, other_places = np.intersect1d(keys, np.where(others > 0, others, -1), return_indices=True)
    order = np.argsort(other_places)
    return [(own[places[order]], other[other_places[order]]) for own, other in map(values, fields)]


def _chance_to_agree(labels: Numbers) -> float:
    return float(((np.unique(labels, return_counts=True)[1] / max(1, len(labels))) ** 2).sum())


def _agree(labels: Numbers, others: Numbers) -> bool:
    return bool(np.mean(labels != others) < (1 - MOSTLY) * (1 - _chance_to_agree(others)))
