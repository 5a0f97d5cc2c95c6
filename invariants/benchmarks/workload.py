"""One large configuration, and the value that it gives each role."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cases.case import Case, Config
from ..cases.generated import samples
from ..cases.space import Space
from ..errors import CannotCheck, unknown
from ..subjects.binding import REQUIRED, Binding
from ..subjects.roles import DATA, PER_ROW

LAYOUTS = ("sorted", "runs", "scattered")
WINDOW, BATCH, CHUNK, RANKS = 8192, 256, 256, 8


@dataclass(frozen=True)
class Workload:
    rows: int
    categories: int = 10
    layout: str = "sorted"
    ranges: int = 1
    arguments: Mapping[str, Any] = field(default_factory=dict)  # by parameter, in place of its usual value

    def case(self, binding: Binding) -> Case:
        space = Space(binding, 0, samples(binding, 0), sized=True)
        chosen = by_key(binding, self.arguments)
        given = {"n": self.rows} | {key: space.axes[key][0] for key in space.fixed} | chosen
        # The chunk comes first, since the window is counted in chunks.
        for key in sorted(space.axes.keys() - given.keys(), key=lambda key: key != "chunk_size"):
            takers = binding.by_key.get(key, ())
            if key not in _AT_DEFAULT or not takers or any(each.default is REQUIRED for each in takers):
                given[key] = self._value(key, binding, given)
        return Case(Config(given), binding)

    @property
    def run(self) -> int:
        """The rows of the shortest run of one label."""
        per_category = self.rows // self.categories
        in_runs = _power_of_two(min(CHUNK, per_category // 2))
        return {"sorted": per_category, "runs": in_runs, "scattered": 1}[self.layout]

    @property
    def range_length(self) -> int:
        """Four fifths of the rows are in a range, so that no two ranges touch."""
        return max(1, self.rows // self.ranges * 4 // 5)

    def labels(self) -> NDArray[np.int32]:
        n_runs = self.rows // self.run if self.layout == "runs" else self.categories
        edges = np.arange(n_runs + 1) * self.rows // n_runs
        if self.layout == "runs":
            edges[:-1] = np.arange(n_runs) * self.run
        labels = np.repeat(np.arange(n_runs, dtype=np.int32) % self.categories, np.diff(edges))
        if self.layout == "scattered":
            np.random.default_rng(0).shuffle(labels)
        return labels

    def _value(self, key: str, binding: Binding, given: dict[str, Any]) -> Any:
        rng, roles = np.random.default_rng(0), binding.roles
        match key:
            case "chunk_size":
                shortest = self.run if "labels" in roles else self.range_length
                return _power_of_two(min(CHUNK, shortest))
            case "preload_nchunks":
                return max(1, WINDOW // given.get("chunk_size", 1))
            case "num_samples":
                return max(1, self.rows // 10) if self.layout == "scattered" else self.rows
            case "labels":
                # A Categorical is made from the array itself, ten times sooner than from a list.
                return self.labels().tolist() if binding.names("labels") else self.labels()
            case "class_weights":
                return [1.0] * self.categories
            case "weights":
                return rng.uniform(0.5, 1.5, self.rows).tolist()
            case "lengths":
                return rng.integers(1, 512, self.rows, endpoint=True).tolist()
            case "indices":
                return list(range(self.rows))
            case "mask":
                return slice(0, self.rows)
            case "masks":
                stride, length = self.rows // self.ranges, self.range_length
                return [slice(start, start + length) for start in range(0, stride * self.ranges, stride)]
        return _CONSTANT[key]


_CONSTANT = {
    "batch_size": BATCH,
    "drop_last": False,
    "inner": "in order",
    "replacement": True,
    "seed": 1,
    "shuffle": True,
    "world_size": RANKS,
}
# Left alone where the subject has a default, since that is how most people call it.
_AT_DEFAULT = ("class_weights", "drop_last", "mask", "num_samples", "replacement")


def by_key(binding: Binding, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`arguments` under the keys that a case uses. The size stays the workload's to choose."""
    bound = {each.name: each for level in reversed(binding.levels) for each in level.parameters}
    for each in bound.values():
        sets_size = each.key in ("n", *PER_ROW, "indices", "masks") or each.name in (*DATA, "classes")
        if sets_size and (each.name in arguments or each.options is not None):
            where = "arguments" if each.name in arguments else "params"
            raise CannotCheck(f"{where} fixes {each.name}, so the workloads cannot choose the size")
    for name in arguments:
        if name not in bound:
            raise unknown("parameter in arguments", name, bound)
        if bound[name].key is None:
            raise CannotCheck(f"arguments sets {name}, which has no role; list it in the subject's params")
    return {str(bound[name].key): value for name, value in arguments.items()}


def _power_of_two(limit: int) -> int:
    return 1 << max(1, limit).bit_length() - 1
