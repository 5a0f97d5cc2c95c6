"""Read the files that `--set` names."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np


def values_in(file: str, role: str = "") -> Any:
    """Read an array from a .npy file, and a list from any other. Floats that are all whole become ints."""
    path, keeps_floats = Path(file), "weights" in role or role == "shares"
    if path.suffix.lower() == ".npy":
        with path.open("rb") as opened:
            array = np.lib.format.read_array(opened, allow_pickle=False)
        is_whole = role and array.dtype.kind == "f" and not keeps_floats and not (array % 1).any()
        return array.astype(np.int64) if is_whole else array
    with path.open(encoding="utf-8-sig", newline="") as text:
        is_json = path.suffix.lower() == ".json"
        values = json.load(text) if is_json else column_of(cells_of(text), role)
    if not isinstance(values, list):
        raise ValueError(f"it holds a {type(values).__name__}, not a list")
    kinds = set(map(type, values))
    if kinds <= {int, float} and keeps_floats:
        return list(map(float, values))
    if float in kinds and kinds <= {int, float} and not any(value % 1 for value in values):
        return list(map(int, values))
    return values


def cells_of(text: Any) -> Iterator[tuple[int, str]]:
    """Give each value with its line."""
    reader = csv.reader(text)
    for cells in reader:
        if len(cells) > 1 and any(extra.strip() for extra in cells[1:]):
            raise ValueError(f"line {reader.line_num} holds {len(cells)} values; put one on each line")
        if cells == [""]:  # a quoted empty cell, as pandas writes a missing value
            raise ValueError(f"line {reader.line_num} has no value")
        if cells and (cell := cells[0].strip()):
            yield reader.line_num, cell


def number_in(cell: str) -> float | None:
    try:
        return int(cell) if cell.lstrip("-").isdigit() else float(cell)
    except ValueError:
        return None


def column_of(cells: Iterator[tuple[int, str]], role: str) -> list[Any]:
    if not (head := list(islice(cells, 2))):
        return []
    line, first = head[0]
    if role in ("labels", "") and number_in(head[-1][1]) is None:
        texts = [sys.intern(cell) for _, cell in chain(head, cells)]
        if first in islice(texts, 1, None):
            return texts
        if re.fullmatch(r"(?i)#.*|(label|class|target|categor|group|source|name)\w*", first):
            return texts[1:]
        raise ValueError(f"line {line}: {first!r} may be a header; name it 'label', or save a JSON list")
    if role == "lengths" and first == "0":  # as pandas heads a column that has no name
        raise ValueError(f"line {line}: 0 may be a header; delete it, or put a header above it")
    is_header = re.match(r"#|[^\W\d]", first) and not re.fullmatch(r"(?i)nan|#?n/?a|null|none|inf", first)
    numbers = []
    for line, cell in chain(head[1:] if is_header else head, cells):
        if (number := number_in(cell)) is None or not math.isfinite(number):
            raise ValueError(f"line {line}: {cell[:60]!r} is not a number")
        numbers.append(number)
    return numbers
