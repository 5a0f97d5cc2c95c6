"""Work out where the rows are in the items that a subject yields."""

import reprlib
from collections.abc import Mapping
from typing import Any

from ..cases.case import Case
from ..errors import CannotCheck
from ..probe.namespace import namespace
from ..roles import ROLES
from ..roles.datasets import ITEMS
from ..runtime.passes import read_rows, rows_of
from ..search.messages import HoldsData
from ..trace.fingerprints import fields_of
from .surveyor import Surveyor, TrialRun

_USUAL_KEYS = ("id", "idx", "index", "ids", "indices", "row")
_IF_WRONG = "; if that is wrong, declare rows=lambda item: [...]"
SHARE_OF_A_FIELD = 0.6  # of the rows that a plain reading finds, to which other fields add a few
LONGEST_RECORD = 6  # fields; a longer tuple is a batch
STRAY_MARGIN = 64  # A faulty sampler may stray so far beyond twice the rows. Larger numbers are tokens.
TELLING_SIZE = 500  # rows, which is more than a usual number of classes


def with_reader(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """Find out where an item holds its rows. Numbers that are no rows are left to `well-formed`."""
    seen = [trial for trial in seen if trial.items]
    protocol = seen[0].offers.protocol
    if protocol.no_rows or protocol.is_told_size or surveyor.binding.promises.rows:
        return surveyor
    item, plain = seen[0].items[0], _score("read_rows", seen)
    if surveyor.binding.file_parameters:
        return _with_reader_of_files(surveyor, seen)
    if plain and not _may_be_record(seen, protocol.reads_data):
        return surveyor
    scores = {way: score for way in _readers(item, surveyor) if (score := _score(way[0], seen))}
    if protocol.reads_data:
        scores = {way: score for way, score in scores.items() if _is_of_rows(surveyor, way[0], seen)}
        plain = plain if scores or _is_of_rows(surveyor, "read_rows", seen) else None
    if scores:
        reader, how = best = max(scores, key=lambda candidate: scores[candidate][:2])
        # The rows of a batch all differ. A field that is read as a row strays, or repeats.
        if not plain or (
            scores[best][0] and (not plain[0] or plain[2]) and scores[best][1] >= SHARE_OF_A_FIELD * plain[1]
        ):
            note = f"an item such as {_brief(item)} is read as {how}{_IF_WRONG}"
            return surveyor.learning(note, reader=reader)
    rows = rows_of([read_rows(entry) for trial in seen for entry in trial.items])
    is_data = protocol.reads_data and not all(isinstance(one, int | float | None) for one in seen[0].items)
    if not rows or (plain and is_data) or (not is_data and any(map(_is_number, rows))):
        return surveyor
    message = (
        f"it yields {type(item).__name__} {_brief(item)}, which is not a row number; say which rows an item "
        "stands for: subject(..., rows=lambda item: [...])"
    )
    raise HoldsData.of(message, surveyor.binding.learned) if is_data else CannotCheck(message)


def _with_reader_of_files(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """Find the field of an item that holds the row which was written to the files."""
    item = seen[0].items[0]
    keys = [key for key in ("id", "text", "txt") if key in item] if isinstance(item, Mapping) else []
    keys += [0] if isinstance(item, tuple) else []  # type: ignore[list-item]
    is_batched = "batch_size" in surveyor.binding.roles or seen[0].offers.protocol.has_workers
    for reader in [*(f"read_numerals({key!r})" for key in keys), "read_numerals()"]:
        if (score := _score(reader, seen)) and score[0]:
            rows = eval(reader, {"__builtins__": namespace()})(item)
            if is_batched or not isinstance(rows, list):
                return surveyor.learning(reader=reader)
    raise HoldsData.of(f"it yields {_brief(item)}, which is no row of the files", surveyor.binding.learned)


def _is_number(row: Any) -> bool:
    return type(row) is int or row.startswith(("float ", "bool ", "NoneType "))


def _is_of_rows(surveyor: Surveyor, reader: str, seen: list[TrialRun]) -> bool:
    """Say whether the numbers grow with the dataset, as rows do, and labels and tokens do not."""
    if any(repr(key) in reader for key in _USUAL_KEYS) or reader.startswith("read_sources"):
        return True
    if not surveyor.binding.has_size:
        return True  # the size is yet to be found, from these numbers
    trying = surveyor.learning(reader=reader)
    recipes = [trying.changed(recipe, {"world_size": 1}) for recipe in trying.recipes(6, "ordinary")]
    for case, recipe in trying.cases([min(seen, key=lambda trial: trial.case.n).recipe, *recipes]):
        rows = [row for row in rows_of(trying.steps(case, recipe) or []) if type(row) is int]
        if rows and max(rows) > 2 * case.n + STRAY_MARGIN:
            return False
        if rows and case.n > TELLING_SIZE:
            return max(rows) >= case.n / 2 or len(set(rows)) == len(rows)
    return True


def expect_a_size(surveyor: Surveyor, trial: TrialRun) -> None:
    """Hand a loader that takes no size over to the check of real data: its numbers may be no rows."""
    if trial.offers.protocol.reads_data and not surveyor.binding.has_size:
        raise HoldsData.of(
            "it takes no size, and a first pass over its own data fails", surveyor.binding.learned
        )


def has_more_than_rows(items: list[Any]) -> bool:
    return any(len(fields_of(item)) > 1 for item in items[:2])


def expect_rows_and_not_contents(surveyor: Surveyor, trial: TrialRun) -> None:
    """Refuse a stream that packs or cuts up its samples, whose numbers pass for rows."""
    case, items = trial.case, surveyor.binding.learned.items
    if not (items and trial.offers.protocol.reads_data) or surveyor.binding.promises.rows:
        return
    if not ROLES[key := ITEMS[items][0]].per_row or key in surveyor.binding.fixed:
        return
    beyond = case.but(**{key: [2 * case.n + value for value in getattr(case, key)]})
    cases = (Case(one.config, surveyor.binding) for one in (case, beyond))  # with the reader that it has now
    usual, other = (rows_of(surveyor.steps(variant, trial.recipe) or []) for variant in cases)
    if any(type(row) is int and row >= 2 * case.n and row not in usual for row in other):
        raise CannotCheck(
            "it yields what its samples hold, such as packed tokens, and not the samples; "
            "write a factory that builds its samples out of the numbers from 0 to n - 1, each used once"
        )


def _may_be_record(seen: list[TrialRun], reads_data: bool) -> bool:
    """Say whether all items could be records. A DataLoader turns a tuple into a list."""
    items = [entry for trial in seen for entry in trial.items]
    kinds = (tuple, list) if reads_data else tuple
    return all(isinstance(item, kinds) and len(item) == len(items[0]) > 1 for item in items)


def _readers(item: Any, surveyor: Surveyor) -> list[tuple[str, str]]:
    """List the ways to read an item, each with its description, the likeliest first."""
    found = []
    for of_each, record in enumerate([item, *(item[:1] if isinstance(item, list | tuple) else ())]):
        more, whose = ", of_each=True" if of_each else "", "each entry's" if of_each else "its"
        if isinstance(record, Mapping):
            keys = [key for key in _USUAL_KEYS if key in record]
            keys = keys or [key for key in record if isinstance(key, str) and key.isidentifier()]
            found += [(f"read_field({key!r}{more})", f"the rows under {whose} key {key!r}") for key in keys]
        elif isinstance(record, list | tuple) and len(record) <= LONGEST_RECORD:
            if "sizes" in surveyor.binding.roles:
                found.append((f"read_sources({{sizes}}{more})", "(source, row in that source)"))
            if isinstance(record, tuple) or not of_each:
                found += [
                    (f"read_field({at}{more})", f"the rows at {whose} position {at}")
                    for at in range(len(record))
                ]
    return [*found, ("read_packs", "a batch of packs of rows")]


def _score(reader: str, seen: list[TrialRun]) -> tuple[bool, int, int] | None:
    """Give whether a reader finds only rows of the case, how many distinct ones, and how many repeats."""
    is_valid, n_distinct, n_repeats = True, 0, 0
    for trial in seen:
        read = eval(reader.format(sizes=trial.case.sizes), {"__builtins__": namespace()})
        try:
            rows = rows_of(list(map(read, trial.items)))
        except Exception:
            return None
        if set(map(type, rows)) - {int}:
            return None
        inside = {row for row in rows if 0 <= row < trial.case.n}
        is_valid &= len(inside) == len(set(rows)) or not trial.case.binding.has_size
        n_distinct, n_repeats = n_distinct + len(inside), n_repeats + len(rows) - len(set(rows))
    return is_valid, n_distinct, n_repeats


def _brief(item: Any) -> str:
    return " ".join(reprlib.repr(item).split())
