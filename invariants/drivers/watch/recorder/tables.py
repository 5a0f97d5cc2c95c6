"""The Arrow tables that a dataset holds. They show whether two ranks have the same data, or parts of it.

Which of a table's rows an index means is the dataset's own affair, so no row's content is read from here.
"""

import sys
from typing import Any

import numpy as np

from ....trace.fingerprints import fingerprint
from .samplers import attributes

SIGNED_ROWS, MOST_COLUMNS, MEASURED_ROWS = 16, 4, 4096


def tables_of(value: Any, depth: int = 2) -> list[Any]:
    if not (arrow := sys.modules.get("pyarrow")):
        return []
    if isinstance(value, arrow.Table):
        return [value] if value.num_rows else []
    return [found for each in attributes(value).values() if depth for found in tables_of(each, depth - 1)]


def signature(tables: list[Any], n: int) -> int:
    return fingerprint([n, *map(_sample, tables)])


def _sample(table: Any) -> list[int]:
    """Of the first column that tells rows apart. Later ones are derived, and maybe at random on each rank."""
    rows = np.unique(np.linspace(0, table.num_rows - 1, SIGNED_ROWS).astype(np.int64)).tolist()
    for column in table.columns[:MOST_COLUMNS]:
        sample = [fingerprint(column[row].as_py()) for row in rows]
        if len(set(sample)) > len(rows) * 3 // 4:
            return sample
    return []


def cut_from(tables: list[Any], n: int) -> float:
    """How many times `n` rows there are in the buffers, or the mapped file, that its largest table is in."""
    table = max(tables, key=lambda each: each.num_rows)
    start = table.slice(0, MEASURED_ROWS)
    buffers = (each for column in start.columns for chunk in column.chunks for each in chunk.buffers())
    wholes = {each.address: each.size for each in map(_whole, filter(None, buffers))}
    n_held = sum(wholes.values()) / max(1, start.nbytes) * start.num_rows
    return round(float(max(table.num_rows, n_held)) / n, 2)


def _whole(buffer: Any) -> Any:
    while buffer.parent is not None:
        buffer = buffer.parent
    return buffer
