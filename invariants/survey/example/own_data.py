"""Find out how many rows a call's own data has, and whether the sampler draws from them."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ...cases.case import Case
from ...cases.space import Recipe
from ...contract.terms import Tail
from ...errors import CannotCheck
from ...roles.data import INDICES, LABELS, LENGTHS, WEIGHTS
from ...roles.options import BUDGET, NUM_SAMPLES
from ...runtime.passes import batch_sizes, is_flat, rows_of
from ...runtime.snapshots import read_ids
from ...search.messages import Unsuitable
from ...trace.model import Pass
from ..behaviour import loses_a_row_a_batch
from ..columns import inner_sizes
from ..effects import is_one_batch, lengths_agree, totals_of
from ..items import with_reader
from ..surveyor import Surveyor, TrialRun
from .replay import Yielded, cases_of_call, passes_of_call, possible_sizes, roles_in_call

N_PASSES = 4  # of the call itself, each under other seeds
SHARE_IN_RANGE = 0.8  # of its distinct rows, for a size to be theirs. `well-formed` reports the others
DRAWS_TO_MEASURE = 200  # in a pass with replacement, since a share may be off by one row of a short one
_MAY_BE_LABELS = (
    "it yields {:,} rows, as many as an argument has, but they run up to {:,}; "
    "if they are labels of an index, and the dataset is read by position, they are out of range"
)
_NUMPY_KINDS = {LABELS: "biuU", LENGTHS: "iuf", WEIGHTS: "iuf"}


def with_rows(surveyor: Surveyor, seen: list[TrialRun]) -> tuple[Surveyor, list[Yielded]]:
    """Settle the number of rows and how an item names them. Also give the call's passes, as then read."""
    if not any(cases_of_call(surveyor)):
        raise Unsuitable(
            f"the call at {surveyor.example.place} hangs when it is made again, or assume= bars it"
        )
    named, others = possible_sizes(surveyor)
    others += [size for value in surveyor.example.objects.values() for size in inner_sizes(value)]
    reader = _reader(surveyor, seen)
    passes = _passes(surveyor.learning(reader=reader))
    rows = {row for steps in passes for row in rows_of(steps)}
    is_a_part = reader and _is_part_of_a_name(surveyor, passes, min(named, default=0))
    if all(type(row) is int for row in rows) and not is_a_part:
        note = "its rows are read from a field of each item; if that is wrong, declare rows=" * bool(reader)
        read = surveyor.learning(note, reader=reader)
        for name, indices in _index_lists(surveyor).items():
            if sum(row in indices for row in rows) >= SHARE_IN_RANGE * len(rows):
                return read.learning(n_rows=max(indices) + 1, renamed={name: "indices"}), passes
        if n_rows := _number_of_rows(rows, len(set(rows_of(passes[0]))), named, others):
            may_be_labels = len(rows) in others and n_rows not in (*named, *others)
            note = _MAY_BE_LABELS.format(len(rows), n_rows - 1) if may_be_labels else ""
            return read.learning(note, n_rows=n_rows), passes
    if not surveyor.binding.promises.rows:
        note = "its items are not seen to be positions in the call's data, so each is known by a digest"
        surveyor = surveyor.learning(note, reader=read_ids.__name__)
        passes = _passes(surveyor)
    return surveyor.learning(n_rows=len({row for steps in passes for row in rows_of(steps)})), passes


def _reader(surveyor: Surveyor, seen: list[TrialRun]) -> str:
    case, _ = next(cases_of_call(surveyor))
    sized = surveyor.learning(n_rows=case.n)
    trials = [replace(trial, case=Case(case.config, sized.binding)) for trial in seen]
    with suppress(CannotCheck):
        return with_reader(sized, trials).binding.learned.reader
    return ""


def _is_part_of_a_name(surveyor: Surveyor, passes: list[Yielded], size: int) -> bool:
    """Say whether the field that was read repeats where whole items do not, as in (source, index)."""
    if surveyor.binding.promises.rows or len(set(rows := rows_of(passes[0]))) == len(rows):
        return False
    wholes = [Counter(rows_of(steps)) for steps in _passes(surveyor.learning(reader=read_ids.__name__))]
    is_dealt = len(rows) == size and all(Counter(rows_of(steps)) == Counter(rows) for steps in passes)
    n_values, n_items = len(set(rows_of(list(chain(*passes))))), len(set(chain(*wholes)))
    if not is_dealt and n_values < SHARE_IN_RANGE * min(size, n_items):
        return True  # it has fewer values than there are rows or items, as a class or a place in one has
    return all(whole == wholes[0] and len(whole) == len(rows) for whole in wholes)


def _passes(surveyor: Surveyor) -> list[Yielded]:
    passes, example = passes_of_call(surveyor, N_PASSES), surveyor.example
    if passes[1:] == passes[:-1]:  # the epoch may be its only seed
        passes = passes_of_call(surveyor, N_PASSES, by_epoch=True) or passes
    if not passes:
        # It crashes part of the way, which `completes` reports. Its first items still show its rows.
        passes = [steps for found in cases_of_call(surveyor) if (steps := surveyor.steps(*found, most=1))]
    if not any(map(rows_of, passes)) or (example.shared and not all(passes)):
        raise Unsuitable(example.yields_nothing())
    return passes


def _index_lists(surveyor: Surveyor) -> dict[str, set[int]]:
    """Give the arguments that are named as the rows to draw from, and hold distinct ones."""
    names = [name for name, (role, _) in roles_in_call(surveyor).items() if role is INDICES]
    lists = {name: _entries(surveyor.example.arguments[name], "iu") for name in names}
    return {name: set(rows) for name, rows in lists.items() if rows and len(set(rows)) == len(rows)}


def _number_of_rows(rows: set[int], n_in_a_pass: int, named: list[int], others: list[int]) -> int | None:
    """Find the size that these rows are positions in. It is None where they fit no size."""
    end, least = max(rows) + 1, SHARE_IN_RANGE * len(rows)
    # The length of just any argument counts only if the rows come near it.
    for sizes in (named, [size for size in others if end <= size < 2 * end]):
        if fitting := [size for size in sizes if sum(0 <= row < size for row in rows) >= least]:
            return min(fitting, key=lambda size: abs(size - end))
    # A few passes that each draw a part of the rows may all miss the last.
    return end if min(rows) >= 0 and n_in_a_pass >= SHARE_IN_RANGE * end else None


def _entries(value: Any, kinds: str) -> list[Any]:
    """Give the entries of a flat list, array or column of one of these numpy kinds, and else none."""
    if type(value) in (list, tuple, range) or hasattr(value, "__array__"):
        with suppress(Exception):
            array = np.array(np.asarray(value).tolist())
            return list(array.tolist()) if array.ndim == 1 and array.dtype.kind in kinds else []
    return []


def with_data_roles(surveyor: Surveyor, passes: list[Yielded]) -> Surveyor:
    """Give labels, lengths, weights and num_samples their roles, where their sizes bear the names out."""
    learned, confirmed = surveyor.binding.learned, dict[str, str | None]()
    for name, (role, _) in roles_in_call(surveyor).items() if not learned.reads_ids else ():
        value = surveyor.example.arguments[name]
        is_per_row = role in _NUMPY_KINDS and len(_entries(value, _NUMPY_KINDS[role])) == learned.n_rows
        is_draws = role is NUM_SAMPLES and type(value) is int and len(rows_of(passes[0])) == value
        if (is_per_row or (is_draws and value != learned.n_rows)) and role.key not in confirmed.values():
            confirmed[name] = role.key
        if is_draws and name in confirmed and len(set(rows_of(passes[0]))) < value < DRAWS_TO_MEASURE:
            surveyor = surveyor.trying({name: [value, DRAWS_TO_MEASURE]})
    return surveyor.learning(renamed=confirmed)


def with_true_batch_size(surveyor: Surveyor, passes: list[Yielded]) -> Surveyor:
    """Take the role from a `batch_size` that no batch has, and from a budget where there are no batches."""
    sizes = batch_sizes(passes[0][:-1])
    for budget in (one for one in surveyor.binding.parameters if one.role is BUDGET and is_flat(passes[0])):
        note = f"the call yields no batches, so {budget.path} is no budget"
        surveyor = surveyor.learning(note, renamed={budget.name: None})
    for parameter in surveyor.binding.own_parameters("batch_size"):
        if parameter.source == "call" and len(sizes) > 1 and max(sizes) < parameter.options[0]:
            note = f"no batch of the call has {parameter.path} rows, so that counts something else"
            return surveyor.learning(note, renamed={parameter.name: None})
    return surveyor


def with_coverage(surveyor: Surveyor, passes: list[Yielded]) -> Surveyor:
    """Find out whether it draws by what its data holds: other seeds then give many other rows."""
    counts = [Counter(rows_of(steps)) for steps in passes]
    if not (called := next(cases_of_call(surveyor), None)):
        return surveyor
    case, recipe = called
    n, batch = case.n_allowed, max(chain(*map(batch_sizes, passes)), default=case.batch_size)
    n_short = sum(type(step) is list and len(step) < batch for step in passes[0]) * case.has("batch_size")
    is_exact = all(len(count) == count.total() == n for count in counts)
    surveyor = surveyor.observing(n_tails=max(n_short * is_exact, _n_groups(passes, batch), 1))
    if is_exact:
        return surveyor.observing(is_partition=bool(surveyor.binding.roles & {"labels", "weights"}))
    left_out = surveyor.binding.observed.left_out
    n_due = n - len(left_out.ruled_out if left_out else ())
    n -= len(left_out.rows if left_out else ())  # rows that never come are no sign that it draws the others
    n_lost, n_repeats = n - min(map(len, counts)), counts[0].total() - len(counts[0])
    trace = surveyor.trace(case, recipe)
    copies = {number for count in counts for number in count.values()}
    has_all = min(map(len, counts)) == n_due
    if len(copies) == 1 and n_repeats and has_all and trace and lengths_agree([trace], False):
        return surveyor.observing(repeats=min(copies))
    # Where len() counts rows, it vouches for those that come more often than others.
    is_weighted = is_flat(passes[0]) and len(set(counts[0].values())) > 1 and not n_lost
    is_alike = counts == counts[:1] * len(counts) and not (is_weighted and n_repeats > n * Tail().most_share)
    is_a_tail = max(n_lost, n_repeats) < max(2, 0 if n_lost and n_repeats else batch)  # it goes, or is padded
    # Each source or bucket may drop a tail of its own.
    is_a_tail |= not n_repeats and n_lost < min(
        batch * surveyor.binding.observed.n_tails, n * Tail().most_share
    )
    if is_alike or is_a_tail or not trace or not trace.whole_epochs():
        return surveyor  # the same rows each time, or only a tail: `coverage` asks whether that is meant
    losses = ((n_due - len(count), len(steps)) for count, steps in zip(counts, passes, strict=True))
    if is_one_batch(trace) or all(loses_a_row_a_batch(surveyor, *loss) for loss in losses):
        return surveyor
    length_agrees = all(rank.length == rank.steps for rank in trace.passes)
    is_whole = all(len(count) == n for count in counts)
    if is_whole and length_agrees and n_repeats < batch * surveyor.binding.observed.n_tails:
        drawn = "padded"  # each group fills its last batch
    elif n_repeats and (n_lost or length_agrees):
        drawn = "any"
    elif length_agrees or _is_near(trace.passes[0], n_lost):
        drawn = "any" if _repeats_later(surveyor, case, recipe) else "subset"
    else:
        return surveyor
    if drawn != "padded" and n_repeats <= n * Tail().most_share and _deals_single_rows(surveyor, called, n):
        return surveyor.observing(may_draw=drawn)
    note = (
        f"the call itself draws its rows ({len(counts[0]):,} of {case.n_allowed:,}, in "
        f'{counts[0].total():,} draws), so coverage is taken as "{drawn}"; coverage= can hold it to more'
    )
    if drawn == "padded":
        note = 'each group of the call\'s rows fills its last batch, so coverage is taken as "padded"'
    return surveyor.observing("" if surveyor.binding.promises.coverage else note, drawn=drawn)


def _repeats_later(surveyor: Surveyor, case: Case, recipe: Recipe) -> bool:
    """Say whether a later epoch repeats rows, as one does that spans two shuffles of an endless order."""
    later = (surveyor.trace(case, recipe, n_before=n_before) for n_before in range(1, N_PASSES))
    return any(trace and totals_of(trace)[1] and lengths_agree([trace], False) for trace in later)


def _deals_single_rows(surveyor: Surveyor, called: tuple[Case, Recipe], n_due: int) -> bool:
    """Say whether batches of one row give each row once. Then only its batching loses or repeats rows."""
    case, recipe = called
    steps = surveyor.steps(case.but(batch_size=1), recipe) if case.has("batch_size") else None
    return steps is not None and len(rows := rows_of(steps)) == len(set(rows)) >= n_due


def has_overlapping_windows(surveyor: Surveyor, steps: Yielded) -> bool:
    """Say whether its items are no batches, but distinct windows of evenly spaced rows that overlap."""
    if "batch_size" in surveyor.binding.roles or surveyor.binding.learned.reads_ids or is_flat(steps):
        return False
    if not all(type(step) is list and set(map(type, step)) == {int} for step in steps):
        return False
    rows, windows = rows_of(steps), {tuple(step) for step in steps if len(set(np.diff(step))) == 1}
    return len(windows) == len(steps) and len(set(rows)) < len(rows)


def _is_near(one: Pass, n_lost: int) -> bool:
    """Say whether len() tells of most of a loss, as one does that was taken from a trial pass."""
    if one.length is None or not one.steps:
        return False
    return abs(one.length - one.steps) * len(one.rows) / one.steps < n_lost / 2


def _n_groups(passes: list[Yielded], batch: int) -> int:
    """Count the sets of rows that are shuffled among themselves, and never share a batch with others."""
    group_of: dict[Any, set[Any]] = {}
    for steps in passes:
        size = batch if is_flat(steps) else 1
        for rows in filter(None, (rows_of(steps[at : at + size]) for at in range(0, len(steps), size))):
            *smaller, largest = sorted((group_of.setdefault(row, {row}) for row in rows), key=len)
            joining = set().union(*(group for group in smaller if group is not largest))
            largest |= joining
            group_of |= dict.fromkeys(joining, largest)
    return len({id(group) for group in group_of.values() if len(group) > batch})
