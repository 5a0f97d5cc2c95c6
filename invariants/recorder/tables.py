"""Read the Arrow tables that a dataset holds. They show whether two ranks have the same data.

Which of a table's rows an index means is the dataset's own affair, so no row's content is read from here.
"""

import sys
from typing import Any

from ..trace.fingerprints import fingerprint
from ..trace.plain import attributes, is_a
from .contents import spread_rows

SIGNED_ROWS, MOST_COLUMNS, MEASURED_ROWS, FEWEST_CHUNKS = 16, 4, 4096, 4


def tables_of(value: Any, depth: int = 2) -> list[Any]:
    if not (arrow := sys.modules.get("pyarrow")):
        return []
    if is_a(value, arrow.Table):
        return [value] if value.num_rows else []
    return [found for member in attributes(value).values() if depth for found in tables_of(member, depth - 1)]


def signature(tables: list[Any], n: int) -> int:
    return fingerprint([n, *map(_sample, tables)])


def _sample(table: Any) -> list[int]:
    """Fingerprint some rows of the first column that tells them apart.

    Later ones are derived, and maybe at random on each rank.
    """
    rows = spread_rows(table.num_rows, SIGNED_ROWS).tolist()
    for column in table.columns[:MOST_COLUMNS]:
        sample = [fingerprint(column[row].as_py()) for row in rows]
        if len(set(sample)) > len(rows) * 3 // 4:
            return sample
    return []


def cut_from(tables: list[Any], n: int) -> float:
    """Give how many times `n` rows there are in the whole that its largest table is, or is a slice of."""
    table = max(tables, key=lambda table: table.num_rows)
    start = table.slice(0, MEASURED_ROWS)
    in_buffers = start.get_total_buffer_size() / max(1, start.nbytes) * start.num_rows
    return round(float(max(in_buffers, table.num_rows * _file_over_span(table.column(0)))) / n, 2)


def _file_over_span(column: Any) -> float:
    """Give how many times larger a mapped file is than the part that this column holds.

    The chunks of a mapped file lie in order, so the first and the last show how much of it is held.
    """
    if column.num_chunks < FEWEST_CHUNKS:
        return 1
    first, last = (next(filter(None, column.chunk(at).buffers()), None) for at in (0, column.num_chunks - 1))
    if not first or not last or last.address <= first.address or _file(first).address != _file(last).address:
        return 1
    return max(1, float(_file(first).size / (last.address - first.address) * (1 - 1 / column.num_chunks)))


def _file(buffer: Any) -> Any:
    while buffer.parent is not None:
        buffer = buffer.parent
    return buffer
