"""Define a dataset of random shapes, and a helper that brings a dataset to a size."""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from itertools import cycle, islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._checks import generator, whole


def _copied(sample: Any) -> Any:
    """Return a deep copy. An array of numbers copies itself ten times sooner than `deepcopy` does."""
    is_of_numbers = type(sample) is np.ndarray and not sample.dtype.hasobject
    return sample.copy("K") if is_of_numbers else deepcopy(sample)


class Samples:
    """This holds its own samples, and gives out a copy of each one that is read."""

    def __init__(self, samples: list[Any]) -> None:
        self._samples = samples

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Any:
        return _copied(self._samples[index])


class MinMaxRandomDataset(Samples):
    """This holds random arrays. The first has `min_shape`, the second `max_shape`, and the rest vary."""

    def __init__(
        self, num_samples: int, min_shape: Sequence[int], max_shape: Sequence[int], *, rng: Any = None
    ) -> None:
        low = [whole("every size in min_shape", size) for size in min_shape]
        high = [whole("every size in max_shape", size) for size in max_shape]
        if len(low) != len(high) or any(np.greater(low, high)):
            raise ValueError(f"min_shape={min_shape} must fit inside max_shape={max_shape}, axis by axis")
        count, rng = whole("num_samples", num_samples), generator(rng)
        between = rng.integers(low, high, size=(count, len(low)), endpoint=True).tolist()
        self._samples = [rng.random(shape, dtype=np.float32) for shape in [low, high, *between][:count]]

    def __setitem__(self, index: int, sample: ArrayLike) -> None:
        self._samples[index] = np.array(sample, dtype=np.float32)

    def __iter__(self) -> Iterator[NDArray[np.float32]]:
        return map(np.array, self._samples)

    def __copy__(self) -> Self:
        return deepcopy(self)


def ensure_enough_samples(dataset: Any, num_samples: int) -> Any:
    """Return `dataset` cycled or trimmed to `num_samples`. The caller's object stays as it was.

    An object that holds its samples as `.dataset` gives a copy of itself that holds the new ones.
    """
    count = whole("num_samples", num_samples)
    if hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__"):
        samples = [dataset[index] for index in range(min(count, len(dataset)))]
    elif hasattr(dataset, "dataset"):
        holder = copy(dataset)
        holder.dataset = ensure_enough_samples(dataset.dataset, count)
        return holder
    elif iter(dataset) is dataset:
        raise TypeError(f"dataset={dataset!r} is an iterator, which reading would use up; pass a list")
    else:
        samples = list(islice(dataset, count))
    if not samples:
        raise ValueError(f"dataset={dataset!r} is empty")
    return Samples(list(islice(cycle(map(_copied, samples)), count)))
