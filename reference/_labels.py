"""Class labels as runs, and class weights as an array, without copying the labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._starts import Runs
from ._windows import Rows

ROWS_PER_BLOCK = 2**16


class Labels:
    """A Categorical's classes are its categories; any other array's are its sorted distinct values."""

    def __init__(self, classes: Any) -> None:
        classes = getattr(classes, "array", classes)  # of a pandas Series
        self._coded = hasattr(classes, "categories")
        self._values = np.asarray(classes.codes if self._coded else classes)
        if self._values.dtype.kind == "U" and not isinstance(classes, np.ndarray):
            self._values = np.asarray(classes, dtype=object)  # or a NaN among strings becomes "nan"
        if self._values.ndim != 1 or not self._values.size:
            raise ValueError(f"classes must hold one label a row, got shape {self._values.shape}")
        self.n_rows = len(self._values)
        self.names: Any = classes.categories if self._coded else self._distinct()

    def runs(self, chunk: int, weights: NDArray[np.float64]) -> Iterator[Runs]:
        """The runs of the classes that have weight, a block at a time."""
        all_drawn = weights.all()
        for starts, stops in self._blocks():
            codes = self._values[starts]
            if not self._coded:
                codes = self.names.searchsorted(codes)
            elif codes.min() < 0:
                raise _missing(starts[codes.argmin()], np.nan)
            counts = stops - starts - (chunk - 1)
            if not all_drawn:
                drawn = weights[codes] > 0
                codes, starts, counts = codes[drawn], starts[drawn], counts[drawn]
            if counts.size and counts[at := counts.argmin()] < 1:
                raise ValueError(
                    f"classes has a run of {counts[at] + chunk - 1} rows of class "
                    f"{self.names.tolist()[codes[at]]!r} at row {starts[at]}, shorter than "
                    f"chunk_size={chunk}; sort the rows, lower chunk_size or give the class weight zero"
                )
            yield codes, starts, counts

    def weights(self, class_weights: Any) -> NDArray[np.float64]:
        if class_weights is None:
            return np.ones(len(self.names))
        if hasattr(class_weights, "items"):
            class_weights = self._by_label(class_weights)
        try:
            weights = np.array(class_weights, dtype=np.float64)
        except (TypeError, ValueError):
            raise TypeError(f"class_weights must hold numbers, got {class_weights!r}") from None
        if weights.shape != (len(self.names),):
            raise ValueError(
                f"class_weights needs one weight for each of {len(self.names)} classes: {weights}"
            )
        if (bad := ~np.isfinite(weights) | (weights < 0)).any():
            raise ValueError(
                f"class_weights must be finite and not negative, got {weights[bad.argmax()]} "
                f"for class {self.names.tolist()[bad.argmax()]!r}"
            )
        if not weights.any():
            raise ValueError(f"class_weights needs a positive weight, got {weights}")
        weights /= weights.max()  # so that their sum cannot overflow
        return weights

    def _by_label(self, class_weights: Any) -> list[float]:
        names, given = self.names.tolist(), dict(class_weights.items())
        if len(given) < len(class_weights):
            raise ValueError(f"class_weights names a class twice: {list(class_weights.keys())}")
        if unknown := given.keys() - set(names):
            raise ValueError(f"class_weights names {unknown.pop()!r}, which is not among the classes")
        if lacking := set(names) - given.keys():
            raise ValueError(f"class_weights has no weight for class {lacking.pop()!r}")
        return [given[name] for name in names]

    def _blocks(self) -> Iterator[tuple[Rows, Rows]]:
        start = 0
        for at in range(0, self.n_rows, ROWS_PER_BLOCK):
            block = self._values[at : at + ROWS_PER_BLOCK + 1]
            end = [self.n_rows] * (at + ROWS_PER_BLOCK >= self.n_rows)
            changes = (block[1:] != block[:-1]).nonzero()[0] + (at + 1)
            edges = np.concatenate(([start], changes, end), dtype=np.int64, casting="unsafe")
            if len(edges) > 1:
                yield edges[:-1], edges[1:]
                start = edges[-1]

    def _distinct(self) -> NDArray[Any]:
        if self._values.dtype == object:
            for row, value in enumerate(self._values):
                # NaN differs from itself, and pandas.NA answers any comparison with NA.
                if value is None or type(same := value == value) not in (bool, np.bool_) or not same:
                    raise _missing(row, value)
        names = self._values[:0]
        for starts, _ in self._blocks():
            labels = self._values[starts]
            if (missing := labels != labels).any():
                raise _missing(starts[missing.argmax()], np.nan)
            try:
                names = np.union1d(names, labels)
            except TypeError as error:
                raise TypeError(f"classes has labels that cannot be sorted together: {error}") from None
        return names


def _missing(row: int, value: object) -> ValueError:
    return ValueError(f"classes has a missing label at row {row}: {value!r}")
