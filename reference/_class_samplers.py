"""These samplers draw chunks from classes by weight, with replacement, and never copy the labels."""

from collections.abc import Iterator
from functools import partial
from math import lcm
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._checks import digest, masked_rows, whole
from ._chunk_base import LoadRequestSampler
from ._starts import Runs, StartTable
from ._windows import LoadRequest, Rows, Shape, round_up, windows

ROWS_PER_BLOCK = 2**16  # labels are read this many at a time, so that no copy of them shows in memory


class WeightedClassSampler(LoadRequestSampler):
    """This draws a class for each chunk, so that batches mix the classes by weight.

    Under a mask, the classes that still have a whole chunk share the weight.
    """

    def __init__(
        self,
        chunk_size: int,
        preload_nchunks: int,
        batch_size: int,
        *,
        classes: Any,
        num_samples: int,
        class_weights: Any = None,
        drop_last: bool = False,
        mask: slice | None = None,
        rng: Any = None,
    ) -> None:
        shape = Shape(chunk_size, preload_nchunks, batch_size, drop_last)
        labels, chunk = Labels(classes), shape.chunk_size
        self._n_obs = labels.n_rows
        self._weights = weights = labels.weights(class_weights)
        self._starts = StartTable(lambda: labels.runs(chunk, weights), len(weights), self._n_obs, chunk)
        super().__init__(shape, whole("num_samples", num_samples), mask, rng)

    def _digests(self) -> dict[str, Any]:
        # The weights come first, since the table leaves out the classes of weight zero.
        weights = {"number of classes": len(self._weights), "class_weights": digest(self._weights)}
        return {**weights, "classes": self._starts.digest}

    def _check_mask(self, mask: slice) -> None:
        self._check_rows(masked_rows(mask, self._n_obs), self._n_obs)

    def _check_rows(self, rows: range, n_obs: int) -> None:
        if n_obs != self._n_obs:
            raise ValueError(f"n_obs={n_obs}, but classes has {self._n_obs} labels")
        if not self._starts.has_chunk(rows):
            raise ValueError(
                f"mask=slice({rows.start}, {rows.stop}) holds no chunk of "
                f"chunk_size={self._shape.chunk_size} from a class with positive class_weights"
            )

    def _rows_per_class_draw(self) -> int:
        return self._shape.chunk_size

    def _order(self, size: int, rng: np.random.Generator) -> Rows:
        return rng.permutation(size)

    def _windows(self, rows: range, rng: np.random.Generator) -> Iterator[LoadRequest]:
        offsets, counts = self._starts.within(rows)
        cumulative = (self._weights * (counts > 0)).cumsum()
        cumulative /= cumulative[-1]
        stretch = self._rows_per_class_draw()
        repeats = stretch // self._shape.chunk_size

        def draw(first: int, last: int) -> Rows:
            uniform = rng.random((last - first) // repeats)
            drawn = cumulative.searchsorted(uniform, side="right").repeat(repeats)
            return self._starts.at(offsets[drawn] + rng.integers(counts[drawn]))

        n_draws = self._n_draws(rows)
        return windows(self._shape, draw, round_up(n_draws, stretch), n_draws, partial(self._order, rng=rng))


class ClassSampler(WeightedClassSampler):
    """This fills each batch from one class, drawn by weight once per lcm(chunk_size, batch_size) rows."""

    def _rows_per_class_draw(self) -> int:
        return lcm(self._shape.chunk_size, self._shape.batch_size)

    def _order(self, size: int, rng: np.random.Generator) -> Rows:
        stretches = np.arange(size).reshape(-1, self._rows_per_class_draw())
        return rng.permuted(stretches, axis=1, out=stretches).reshape(-1)


class Labels:
    """This reads labels in blocks. The classes are a Categorical's categories, or the sorted values."""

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
        """Yield the runs of the classes that have weight, a block at a time."""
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
        n_classes = len(self.names)
        if class_weights is None:
            return np.ones(n_classes)
        if hasattr(class_weights, "items"):
            class_weights = self._by_label(class_weights)
        try:
            weights = np.array(class_weights, dtype=np.float64)
        except (TypeError, ValueError):
            raise TypeError(f"class_weights must hold numbers, got {class_weights!r}") from None
        if weights.shape != (n_classes,):
            raise ValueError(f"class_weights needs one weight for each of {n_classes} classes: {weights}")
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
