"""Take a first look at a pipeline in a process of its own, to learn how its items are read."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any

from ..errors import OWN_FOLDER, CannotCheck
from ..probe.protocols import LOADER, epoch_methods, expect_a_plain_set_epoch, offers_of, reached
from ..runtime.launchers import LAUNCHER_VARIABLES
from ..runtime.passes import length_of, read_rows, rows_of
from ..survey.ranks import ASKING
from ..survey.survey import HEAVY
from ..survey.surveyor import listening
from ..trace.fingerprints import fingerprint
from ..trace.generators import generators_of
from .pipeline import Pipeline
from .reading import Reader
from .restarts import saver_of
from .rows.baseline import KEY_SHARE
from .rows.columns import Column, columns_of, described, length_of_long_record, split_further

FIRST_ITEMS, FIRST_ROWS = 32, 64  # at most, from which the columns are learnt
ROWS_TRIED = 4  # at each end of a dataset, to see whether their indices matter
PERIOD = 4  # An index may still choose the kind of a drawn row, as when even ones give a matching pair.


def looked_at(reader: Reader, is_real: bool) -> dict[str, Any] | None:
    """Give the fields of its `Pipeline`, or None where its items are row numbers and not `is_real`."""
    pipeline = reader.pipeline
    with listening(*ASKING) as callers:
        reader.start()
    offers = offers_of(reader.loader, False)
    protocol = offers.protocol
    if protocol.no_rows or protocol.is_told_size or pipeline.binding.wraps:
        return None
    if not pipeline.binding.promises.next_epoch:
        expect_a_plain_set_epoch(reader.loader, offers)
    pipeline = replace(pipeline, offers=offers)
    reader.pipeline = pipeline
    if pipeline.is_stream:
        reader.start()
    loader = reader.loader
    reader.begin(0)
    batches = ((item, reader.recorder.fetch_of(item)) for item in reader.items())
    with listening(*ASKING) as later_callers:
        reader.open()
        fetched = list(islice(batches, 1))
    stated = getattr(loader, "batch_size", None)
    stated = stated if isinstance(stated, int) and not pipeline.is_stream else None
    fetched += islice(batches, max(3, min(FIRST_ITEMS, FIRST_ROWS // (stated or 2))))
    items, sizes = [item for item, _ in fetched], [len(fetch.indices) if fetch else 0 for _, fetch in fetched]
    if not (is_real or protocol.reads_data) and (not items or _are_row_numbers(loader, items)):
        return None
    columns = _columns(reader, items, sizes, stated) if items else []
    _expect_fingerprints(columns, items, reader.names)
    asked = {name: callers.get(name, set()) | later_callers.get(name, set()) for name in ASKING}
    # One that is given its rank is not told it a second time.
    asks = not pipeline.has_ranks and any(
        _asks_for_itself(file) for files in asked.values() for file in files
    )
    home = getattr(
        sys.modules.get(getattr(pipeline.binding.subject.factory, "__module__", "")), "__file__", None
    )
    means_to_shard = any(home in asked[name] for name in ("get_world_size", "WORLD_SIZE"))
    steps, inner = length_of(loader), _inner_loader(loader)
    return dict[str, Any](
        offers=offers,
        imports=tuple(name for name in HEAVY if name in sys.modules),
        columns=columns,
        other_columns=[] if all(sizes) or pipeline.has_pin_of_format_1 else split_further(items, columns),
        has_state=bool(saver_of(reader)),
        epoch_method=next(_epoch_methods(loader.dataset if pipeline.is_stream else loader, inner), ""),
        length=None if steps is None else steps * (stated or 1),
        counts_steps=not stated and not pipeline.is_stream,
        own_workers=loader.num_workers if inner == "" and _has_own_workers(pipeline, loader) else 0,
        inner_loader=inner,
        is_followed=not reader.recorder.has_seen_a_feed,
        generators={} if inner is None else _generators(eval(f"loader{inner}", reader.names)),
        asks_for_rank=pipeline.asks_for_rank or asks,
        variables=tuple(name for name in LAUNCHER_VARIABLES if any(map(_asks_for_itself, asked[name]))),
        may_ignore_rank=asks and not means_to_shard,
    )


def ignores_its_index(reader: Reader) -> bool:
    """Say whether its dataset gives the same rows for other indices, as one that draws each row does."""

    def rows_at(start: int) -> list[int]:
        reader.start()
        inner = reached(reader.loader, reader.pipeline.inner_loader or "")
        indices = range(start, start + ROWS_TRIED)
        batches = None if inner.batch_sampler is None else [[index] for index in indices]
        vars(inner).update(sampler=indices, batch_sampler=batches)
        return list(map(fingerprint, inner))

    first = rows_at(0)
    size = len(reached(reader.loader, reader.pipeline.inner_loader or "").dataset)
    far = (size - ROWS_TRIED) // PERIOD * PERIOD
    return far > 0 and len(set(first)) > 1 and first == rows_at(far)


def _epoch_methods(loader: Any, inner: str | None) -> Iterator[str]:
    """List the methods that may begin an epoch. A training loop may also reach through a wrapper."""
    yield from epoch_methods(loader)
    if inner and (way := offers_of(reached(loader, inner), False, LOADER).epoch_owner) is not None:
        yield f"{inner}{way}.set_epoch(epoch)"[1:]


def _generators(loader: Any) -> dict[str, str]:
    """Give an expression for the state of each generator whose name is also a way to it."""
    roots, states = {"dataset": loader.dataset, "collate_fn": loader.collate_fn}, {}
    for name, (generator, _) in generators_of(**roots).items():
        is_a_way = re.fullmatch(r"(dataset|collate_fn)(\.\w+|\[\d+\])*", name)
        with suppress(LookupError, AttributeError, TypeError):
            if is_a_way and eval(name, dict(roots)) is generator:
                is_torchs = hasattr(generator, "manual_seed")
                states[name] = (
                    f"{name}.get_state().numpy().tobytes()" if is_torchs else f"pickle.dumps({name})"
                )
    return states


def _asks_for_itself(file: str) -> bool:
    """Say whether a call for the rank is the pipeline's.

    A DataLoader and the recorder ask whatever is loaded.
    """
    path, torch = Path(file).resolve(), sys.modules.get("torch")
    if torch and path.is_relative_to(folder := Path(str(torch.__file__)).resolve().parent):
        return path == folder / "utils/data/distributed.py"
    return not path.is_relative_to(Path(OWN_FOLDER).resolve())


def _are_row_numbers(built: Any, items: list[Any]) -> bool:
    """Say whether items hold row numbers and not tokens. Tokens repeat within an item, and rows do not."""
    if any("Sampler" in base.__name__ for base in type(built).__mro__):
        return True
    steps = list(map(read_rows, items))
    is_distinct = all(len(set(step)) == len(step) for step in steps if isinstance(step, list))
    return is_distinct and all(isinstance(row, Integral) for row in rows_of(steps))


def _columns(reader: Reader, items: list[Any], sizes: list[int], stated: int | None) -> list[Column]:
    """Find the columns of the first items. `sizes` has the number of indices behind each, or 0."""
    if reader.pipeline.binding.promises.rows:
        return described(["promised_rows(batch)"], items, reader.names)
    if all(sizes) and getattr(reader.loader, "batch_sampler", None) is not None:
        return columns_of(items, sizes)[0]
    # Any batch but the first may be a worker's short one.
    for some in (items, items[:2], items[:1]) if stated else ():
        columns, is_batched = columns_of(some, [stated or 1] * len(some))
        if is_batched:
            return described([column.source for column in columns], items, {})
    lengths = [] if reader.pipeline.has_pin_of_format_1 else list(map(length_of_long_record, items))
    return columns_of(items, lengths if all(lengths) else None)[0]


def _expect_fingerprints(columns: list[Column], items: list[Any], names: dict[str, Any]) -> None:
    """Refuse items that hold an object with no fingerprint, unless another column tells their rows apart."""
    for column in columns:
        values = [eval(column.source, names | {"batch": item}) for item in items]
        rows = [row for batch in values if len(batch) for row in column.fingerprints(batch).tolist()]
        if column.kind != "opaque" and len(set(rows)) > KEY_SHARE * len(rows):
            return
    for column in columns:
        if column.kind == "opaque":
            where = f" under {column.label}" if column.label else ""
            raise CannotCheck(
                f"its items hold objects of type {column.type_name}{where}, which cannot be fingerprinted; "
                "say what tells its rows apart, such as a name or a key: "
                "subject(..., rows=lambda item: [row.name for row in item])"
            )


def _is_data_loader(value: Any) -> bool:
    data = sys.modules.get("torch.utils.data")
    return bool(data) and data.DataLoader in type(value).__mro__  # type: ignore[union-attr]


def _inner_loader(loader: Any) -> str | None:
    for name, value in getattr(loader, "__dict__", {}).items():
        if _is_data_loader(value):
            return f".{name}"
        if type(value) is list and value and _is_data_loader(value[0]):
            return f".{name}[0]"
    return "" if _is_data_loader(loader) else None


def _has_own_workers(pipeline: Pipeline, loader: Any) -> bool:
    """Say whether a loader over a stream fixes its own workers. The baseline must switch those off."""
    is_of_stream = isinstance(loader.dataset, sys.modules["torch.utils.data"].IterableDataset)
    return is_of_stream and not pipeline.takes("num_workers") and not pipeline.is_stream
