"""Find out how a real call divides its rows among ranks, and whether other ranks can be built from it."""

import re
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from ...contract.settling import ONE_SHARE
from ...roles.options import AS_RANK, MOST_RANKS
from ...runtime.passes import rows_of
from ...runtime.snapshots import read_ids
from ...subjects.naming import half_of_ranks
from ...subjects.parameters import Bound
from ..ranks import MOST_FOR_A_SHARE
from ..surveyor import Surveyor
from .replay import cases_of_call, possible_sizes, roles_in_call

FEW_STEPS = 8  # of real data, that tell two ranks apart


def with_ranks_of_call(surveyor: Surveyor) -> Surveyor:
    """Settle which arguments count the ranks, where no name says so, or a name misleads."""
    return _with_pair_of_ranks(_with_partner_of_rank(_with_derived_numbers(_with_true_world_size(surveyor))))


def _with_true_world_size(surveyor: Surveyor) -> Surveyor:
    """Move the role to another number, as where `num_replicas` counts the repeats of each row."""
    binding = surveyor.binding
    named, counts = binding.rank_counts, [count for count in _whole_numbers(surveyor) if count.options[0] > 1]
    if not binding.is_called_on_one_rank or not counts or _divides(surveyor):
        return surveyor
    if all(own[0] == own[2] and own[1] == own[3] for own in _passes(surveyor)):
        return surveyor  # it counts nothing else, so it is ignored
    for count in counts:
        note = f"{count.path} divides the rows and {named[0].path} does not, so the first counts the ranks"
        other = surveyor.learning(note, renamed={count.name: "world_size", named[0].name: None})
        if _divides(other):
            return other
    return surveyor


def _whole_numbers(surveyor: Surveyor) -> list[Bound]:
    """Give the parameters with no role that the call gives a whole number."""
    given = (one for one in surveyor.binding.unexplained if one.source == "call")
    return [one for one in given if type(one.options[0]) is int]


def _lone_ranks(surveyor: Surveyor) -> list[Bound]:
    return [number for number in _whole_numbers(surveyor) if half_of_ranks(number.name) is AS_RANK]


def _with_derived_numbers(surveyor: Surveyor) -> Surveyor:
    """Keep the call's number of ranks where its object also stores a rank's rows, or the rows of a step."""
    binding, (sizes, _) = surveyor.binding, possible_sizes(surveyor)
    batch_sizes = {one.name: [binding.called_with(one)] for one in binding.own_parameters("batch_size")}
    for count in (one for one in binding.rank_counts if one.owners):
        if type(n_ranks := binding.called_with(count)) is not int or n_ranks < 1:
            continue
        shares = {share for size in sizes for share in (size // n_ranks, -(-size // n_ranks))}
        steps = {size * n_ranks for (size,) in batch_sizes.values()}
        beside = (one for one in binding.unexplained if one.owners == count.owners and one.source == "call")
        for other in beside:
            is_a_step = re.match("(total|global|effective)_", other.name) and other.options[0] in [*steps]
            if is_a_step or (other.options[0] in [*shares] and other.name not in roles_in_call(surveyor)):
                note = f"{other.path} may follow from {count.path}, so that stays {n_ranks}"
                return surveyor.trying({count.name: [n_ranks]} | (batch_sizes if is_a_step else {}), note)
    return surveyor


def _with_partner_of_rank(surveyor: Surveyor) -> Surveyor:
    """Find the number that divides the rows, where the call has a rank and no world size."""
    binding, (sizes, _) = surveyor.binding, possible_sizes(surveyor)
    ranks, counts = _lone_ranks(surveyor), _whole_numbers(surveyor)
    for count in counts if ranks and sizes and "world_size" not in binding.roles else ():
        if count not in ranks and 0 <= ranks[0].options[0] < count.options[0] <= MOST_RANKS:
            note = f"{count.path} divides the rows, so it counts the ranks"
            other = surveyor.learning(note, renamed={count.name: "world_size", ranks[0].name: "rank"})
            if _divides(other, fewest=MOST_FOR_A_SHARE * min(sizes)):
                return other
    return surveyor


def turns_sharding_on(surveyor: Surveyor, name: str) -> bool:
    """Say whether a switch that is off in a call on one rank changes only what two ranks get."""
    if not surveyor.binding.is_called_on_one_rank or surveyor.example.arguments[name]:
        return False
    starts = []
    for value in (False, True):
        turned = surveyor.trying({name: [value]}).learning(reader=read_ids.__name__)
        for case, recipe in islice(cases_of_call(turned), 1):
            places = ((1, 0), (2, 0), (2, 1))
            starts += [
                turned.steps(case.but(world_size=size), recipe, rank, FEW_STEPS) for size, rank in places
            ]
    *alike, first, second = starts or [None] * 2
    return bool(first and second) and first != second and alike == alike[:1] * len(alike)


def as_one_share(surveyor: Surveyor) -> Surveyor:
    """Expect no coverage of a call that knows of ranks and yields a part, where those cannot be varied."""
    binding = surveyor.binding
    if "world_size" in binding.roles or not (called := next(cases_of_call(surveyor), None)):
        return surveyor
    (case, recipe), ranks = called, _lone_ranks(surveyor)
    if not (ranks or surveyor.example.is_one_of_several or binding.learned.keeps_ranks):
        return surveyor
    own = rows_of(surveyor.steps(case, recipe) or [])
    if not 0 < len(own) < MOST_FOR_A_SHARE * case.n_allowed:
        return surveyor
    for rank in ranks[:1]:  # its neighbour must get a share of its own
        other = rows_of(surveyor.steps(case.but(**{str(rank.key): rank.options[0] ^ 1}), recipe) or [])
        if not other or set(other) == set(own):
            return surveyor
    # Its other numbers may follow from the batch size and the ranks.
    sizes = {one.name: [binding.called_with(one)] for one in binding.own_parameters("batch_size")}
    note = f"{ONE_SHARE}, so coverage is not judged"
    return surveyor.trying(sizes).observing(note, is_one_share=True, drawn="", left_out=None)


def _with_pair_of_ranks(surveyor: Surveyor) -> Surveyor:
    """Take an argument such as `shard=(0, 1)` for a rank and a world size, if it divides the rows."""
    binding = surveyor.binding
    for parameter in binding.unexplained if "world_size" not in binding.roles else ():
        match binding.called_with(parameter):
            case tuple((int(rank), int(world_size))) if 0 <= rank < world_size:
                note = f"{parameter.path} divides the rows, as a rank and a world size do"
                other = surveyor.learning(note, renamed={parameter.name: "rank_and_world_size"})
                if _divides(other):
                    return other
    return surveyor


def _divides(surveyor: Surveyor, fewest: float = 0) -> bool:
    """Say whether two ranks get different rows, and each about half of what one rank gets.

    That must be `fewest` rows or more.
    """
    for whole, _, *shares in (own for own in _passes(surveyor) if len(own[0]) >= fewest):
        if shares[0] != shares[1] and all(0 < len(rows) < MOST_FOR_A_SHARE * len(whole) for rows in shares):
            return True
    return False


def _passes(surveyor: Surveyor) -> Iterator[list[list[Any]]]:
    """Give the rows of ranks 0 and 1 where it is told of one rank, and then where it is told of two."""
    for case, recipe in cases_of_call(surveyor):
        places = product((1, 2), (0, 1))
        yield [
            rows_of(surveyor.steps(case.but(world_size=size), recipe, rank) or []) for size, rank in places
        ]
