"""Which rows an epoch must hold, and how many it may lose or repeat."""

import re
from collections import Counter
from contextlib import suppress
from itertools import accumulate, chain, filterfalse
from typing import Any

from ...cases.case import Case
from ...cases.space import of_case
from ...errors import spelled
from ...roles import DRAWN_BY
from ...runtime.judgements import batch_sizes
from ...runtime.passes import batches_of, is_flat, rows_of, show
from ...runtime.refusals import Refused
from ...subjects.promises import COVERAGES
from ..probe.handles import Steps
from ..probe.probe import Probe
from ..probe.record import Crash, Evidence
from ..probe.value import Value

LARGEST_PICTURE = 400
ROUNDED = "rounded to whole steps"  # either padded or dropped: the gate infers it, and nobody declares it
EVENS_THE_RANKS = re.compile("equal|even|pad|round_up|divisib")  # the name of such a switch


def allowed_rows(case: Case) -> Any:
    """As a script names them most briefly."""
    if case.indices is None and case.ranges and len(case.ranges) == 1:
        return case.ranges[0]
    return case.config.given.get("indices", case.allowed_rows)


def batch_size(case: Case) -> int | None:
    """In rows. A batch of packs counts packs."""
    return case.batch_size if case.has("batch_size") and not case.binding.learned.has_packs else None


def why_any_coverage(case: Case) -> str | None:
    """Why no rows are expected of this case by default."""
    learned, roles = case.binding.learned, case.binding.roles
    if case.setting("replacement"):
        return "it draws with replacement"
    if roles & DRAWN_BY and not learned.is_partition:
        return f"it draws by {min(roles & DRAWN_BY)}, so it may repeat and leave out rows"
    if 0 in [*(case.weights or ()), *(case.class_weights if case.has("class_weights") else ())]:
        return "some rows have no weight"
    if learned.sets_the_pass:
        return f"{learned.sets_the_pass} decides how long a pass is"
    if names := [name for name in case.off_neutral if name not in learned.of_the_tail]:
        return f"{names[0]} asks for rows to be repeated or left out"
    if case.has("num_samples") and case.allowed_rows is not None:
        if learned.is_partition and case.world_size > 1:
            return "each rank may make its own draws"
        # Over several ranks it may count for each, or be padded to divide among them.
        shares = case.world_size * max(1, case.n_workers)
        if case.num_samples * shares > len(case.allowed_rows) or case.num_samples % shares:
            return "num_samples may ask for more draws than there are rows"
    return None


def promised_coverage(case: Case) -> str:
    if promise := of_case("coverage", case.binding.promises.coverage, case):
        return spelled("value of coverage", promise, COVERAGES)
    learned, roles = case.binding.learned, case.binding.roles
    if why_any_coverage(case):
        return "any"
    if case.has("num_samples") and case.num_samples < len(case.allowed_rows or ()):
        return "subset"
    if case.off_neutral:
        return ROUNDED
    if case.drop_last or learned.settings.get("drop_last"):
        return "dropped"
    # With no drop_last to say which, a sampler that is known to reshape its pass may pad it or cut it.
    if "drop_last" not in roles and (learned.neutral or (learned.is_partition and case.world_size > 1)):
        return ROUNDED
    return "padded" if "world_size" in roles else "exact"


def expect_coverage(
    probe: Probe, passes: list[Steps], case: Case, context: str = "", is_plain: bool = False
) -> None:
    """Only of plain passes do the rows tell the cause. Elsewhere it lies in the calls before them."""
    if (promise := promised_coverage(case)) == "any":
        return
    values, expected = [each.value for each in passes], _expected(case)
    rows = list(chain.from_iterable(map(rows_of, values)))
    seen = set(rows)
    n_repeats, are_numbers = len(rows) - len(seen), set(map(type, seen)) <= {int}
    # Of other ids, only their number is known.
    lost = (
        sorted(filterfalse(seen.__contains__, expected))
        if are_numbers
        else ["?"] * (len(expected) - len(seen))
    )
    if not lost and not n_repeats:
        return
    for looks_ahead in (False, True):
        most_lost, most_repeats = _allowance(probe, case, promise, values, looks_ahead)
        if len(lost) <= most_lost and n_repeats <= most_repeats:
            return
    faults, damages = [], []
    if len(lost) > most_lost:
        faults.append(f"{len(lost)} of {len(expected)} rows never drawn ({show(lost)[1:-1]})")
        damages.append(f"loses {len(lost):,} of {len(expected):,} rows")
    if n_repeats > most_repeats:
        repeated = [row for row, count in Counter(rows).items() if count > 1]
        faults.append(f"{n_repeats} repeat{'s' if n_repeats != 1 else ''} (of {show(repeated)[1:-1]})")
        damages.append(f"repeats {n_repeats:,} of the {len(rows):,} rows that it yields")
    drawn = (
        f"the ranks yield {show(list(map(rows_of, values)))}"
        if values[1:]
        else f"the pass is {show(values[0])}"
    )
    kept = f'"{promise}"' if promise in COVERAGES else promise
    ranks = list(map(rows_of, values))
    cause = as_positions(case, rows) or likely_cause(case, ranks, len(lost) > most_lost, n_repeats > 0)
    evidence = Evidence(
        " and ".join(damages),
        max(len(lost) / max(1, len(expected)), n_repeats / max(1, len(rows))),
        cause if is_plain else "",
        _picture(case, values),
    )
    everything = probe.let("rows", sum((each.rows() for each in passes[1:]), passes[0].rows()))
    distinct: Value[set[Any]] = probe.term(set, everything)
    n_lost: Value[int] = (
        probe.term(len, probe.term(set, expected) - distinct)
        if are_numbers
        else len(expected) - probe.term(len, distinct)
    )
    few_repeats = probe.term(len, everything) - probe.term(len, distinct) <= most_repeats
    condition = few_repeats if promise == "subset" or not expected else (n_lost <= most_lost) & few_repeats
    probe.expect(
        condition, f"{context}coverage is not {kept}: {' and '.join(faults)}; {drawn}", _evidence=evidence
    )


def _expected(case: Case) -> Any:
    rows = case.indices if case.indices is not None else allowed_rows(case) or ()
    if case.has("budget") and case.has("lengths") and max(case.lengths) > case.budget:
        return [row for row in rows if case.lengths[row] <= case.budget]  # the others may be left out
    return rows


def allowance(probe: Probe, case: Case, passes: list[list[Any]]) -> tuple[int, int]:
    """The most rows lost and repeated, where no further pass can be afforded."""
    return _allowance(probe, case, promised_coverage(case), passes, looks_ahead=False)


def _allowance(
    probe: Probe, case: Case, promise: str, passes: list[list[Any]], looks_ahead: bool
) -> tuple[int, int]:
    """The most rows lost and repeated, counted in the sampler's own batches."""
    sizes = set[int]().union(*map(batch_sizes, passes))
    size = batch_size(case) or max({1, case.setting("batch_size") or 1, *sizes})
    # Each class, bucket or source may end on a short batch of its own.
    n_groups = len(set(case.groups or ())) or 1
    n_groups *= len(set(case.bucketed_by or ())) or 1
    if looks_ahead and promise in ("dropped", ROUNDED):
        size, n_groups = _own_batches(probe, case, size, n_groups)
    # A guessed count may be the real size of a step, as with gradient accumulation.
    counts = [getattr(case, key) for key in case.binding.guessed if key not in case.binding.learned.neutral]
    step = case.world_size * max(1, case.n_workers) * size * max([1, *(n for n in counts if type(n) is int)])
    tail = n_groups * (step - 1)
    is_default = not case.binding.promises.coverage
    if promise == "dropped":
        if not any(passes) and not batch_size(case):
            return len(
                _expected(case)
            ), 0  # all may be one short batch, of a size that only the sampler knows
        most_lost = tail + n_groups * case.has("budget")
        if not is_default or sizes:
            # Padding the ranks, and then dropping a short batch, is torch's own idiom. Others pad by batches.
            return most_lost, (case.world_size - 1) * size * is_default
        # Or the reverse: drop_last is about the ranks, and each rank then fills its last batch.
        to_fill = sum(-len(set(each)) % size for each in passes)
        return most_lost, to_fill * ("world_size" in case.binding.roles and bool(batch_size(case)))
    fills_batches = is_default and case.binding.learned.is_partition and sizes == {size}
    return {
        "exact": (0, tail * fills_batches),
        "padded": (0, tail),
        "subset": (len(_expected(case)), 0),
        ROUNDED: (tail, tail),
    }[promise]


def _own_batches(probe: Probe, case: Case, size: int, n_groups: int) -> tuple[int, int]:
    """What was dropped cannot be seen, but one rank that drops nothing shows the batches and buckets."""
    changes = {key: plain for key, plain in (("drop_last", False), ("world_size", 1)) if case.has(key)}
    steps: list[Any] = []
    with suppress(Refused, Crash):
        steps = probe.scratch(case.but(**changes)).build().full_pass().value
    batches = [] if is_flat(steps) else batches_of(steps)
    if batch_size(case) and not case.has("budget"):
        # Buckets by position need a parameter to size them.
        n_short = sum(len(each) < size for each in batches) * bool(case.binding.unexplained)
        return size, max(n_groups, n_short)
    if case.has("budget") and case.has("lengths"):
        size = max(size, sum(total <= case.budget for total in accumulate(sorted(case.lengths))))
        with suppress(IndexError, TypeError, ValueError):  # such batches are a matter for `well-formed`
            have_room = [
                (len(each) + 1) * max(case.lengths[row] for row in each) <= case.budget for each in batches
            ]
            n_groups = min(n_groups, sum(have_room) + 1) if case.world_size == 1 and batches else n_groups
    return max([size, *map(len, batches)]), n_groups


def as_positions(case: Case, rows: list[Any]) -> str:
    """The cause, where the rows are not among `indices`, and could be positions in them."""
    if (
        case.indices is None
        or set(rows) <= set(case.indices)
        or not set(rows) <= set(range(len(case.indices)))
    ):
        return ""
    return "Positions in the indices are yielded, not the rows at them. Yield indices[position]."


def likely_cause(case: Case, ranks: list[list[Any]], loses: bool, repeats: bool) -> str:
    if case.n_workers > 1 and case.world_size == 1:
        return (
            "Each worker has its own copy of the data, and the shares overlap or leave a gap. Split by "
            "get_worker_info(), after a shuffle that all workers agree on."
        )
    if len(ranks) > 1 and len(ranks[0]) > 3 and ranks[0] == ranks[1]:
        return "Every rank yields the same rows. Take this rank's share, as in rows[rank::world_size]."
    if case.has("sizes") and loses and repeats and len(ranks) == 1:
        return (
            "A source's rows are not shifted by the sizes of all those before it, "
            "or a short source starts again before a long one ends."
        )
    if len(ranks) > 1 and repeats:
        return "Ranks shuffle differently, or their shares overlap. Shuffle from a shared seed, then shard."
    if len(ranks) > 1:
        return "The ranks' shares leave a gap: a remainder is never yielded, or a start or a stride is wrong."
    if loses and not repeats:
        return "A last batch, window or buffer is never yielded. Yield what is left at the end."
    return "Rows are drawn with replacement, slices overlap, or padding goes too far. Cut up one permutation."


def _picture(case: Case, passes: list[list[Any]]) -> dict[str, Any] | None:
    drawn = list(map(rows_of, passes))
    fits = case.allowed_rows and max(len(case.allowed_rows), len(drawn) * 8) <= LARGEST_PICTURE
    if not fits or any(type(row) is not int for rows in drawn for row in rows):
        return None
    return {"rows": sorted(case.allowed_rows or ()), "ranks": [rows[: 4 * LARGEST_PICTURE] for rows in drawn]}
