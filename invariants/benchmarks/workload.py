"""A workload is one large configuration, which gives each role its value in a benchmark."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..cases.case import Case, Config
from ..cases.generated import samples
from ..cases.space import Space
from ..errors import CannotCheck, unknown
from ..roles.role import OMITTED
from ..subjects.binding import Binding
from ..subjects.naming import REQUIRED, role_of_object

LAYOUTS = ("sorted", "runs", "scattered")
CHUNK = 256


@dataclass(frozen=True)
class Workload:
    rows: int
    categories: int = 10
    layout: str = "sorted"
    ranges: int = 1
    arguments: Mapping[str, Any] = field(default_factory=dict)  # by parameter, in place of its usual value
    binding: Binding | None = None

    def case(self, binding: Binding) -> Case:
        space = Space(binding, 0, samples(binding, 0), sized=True)
        chosen = by_key(binding, self.arguments)
        given = {key: space.axes[key][0] for key in binding.fixed} | chosen
        for key, role in space.free.items():
            takers = binding.by_key.get(key, ())
            is_required = any(taker.default is REQUIRED for taker in takers)
            is_needed = is_required or not (role.benchmarks_default and takers)
            if key not in given and is_needed:
                first = next(option for option in space.axes[key] if option is not OMITTED)
                given[key] = role.workload(replace(self, binding=binding), given) if role.workload else first
        return Case(Config(given), binding)

    @property
    def run(self) -> int:
        """Give the number of rows in the shortest run of one label."""
        per_category = self.rows // self.categories
        in_runs = _power_of_two(min(CHUNK, per_category // 2))
        return {"sorted": per_category, "runs": in_runs, "scattered": 1}[self.layout]

    @property
    def range_length(self) -> int:
        """Give the length of each range. They cover four fifths of the rows, so that no two touch."""
        return max(1, self.rows // self.ranges * 4 // 5)

    @property
    def chunk(self) -> int:
        by_class = self.binding and "labels" in self.binding.roles
        return _power_of_two(min(CHUNK, self.run if by_class else self.range_length))

    def masks(self) -> list[slice]:
        stride, length = self.rows // self.ranges, self.range_length
        return [slice(start, start + length) for start in range(0, stride * self.ranges, stride)]

    def labels(self) -> Any:
        n_runs = self.rows // self.run if self.layout == "runs" else self.categories
        edges = np.arange(n_runs + 1) * self.rows // n_runs
        if self.layout == "runs":
            edges[:-1] = np.arange(n_runs) * self.run
        labels = np.repeat(np.arange(n_runs, dtype=np.int32) % self.categories, np.diff(edges))
        if self.layout == "scattered":
            np.random.default_rng(0).shuffle(labels)
        # A Categorical is made from the array itself, ten times sooner than from a list.
        return labels.tolist() if self.binding and not self.binding.has_parameter("classes") else labels


def by_key(binding: Binding, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return `arguments` under the keys that a case uses. Raises CannotCheck if one would fix the size."""
    bound = {one.name: one for level in reversed(binding.levels) for one in level.parameters}
    for parameter in bound.values():
        role = parameter.role or role_of_object(parameter.name)
        sets_size = role and role.gives_size
        if sets_size and (parameter.name in arguments or parameter.options is not None):
            where = "arguments" if parameter.name in arguments else "params"
            raise CannotCheck(f"{where} fixes {parameter.name}, so the workloads cannot choose the size")
    for name in arguments:
        if name not in bound:
            raise unknown("parameter in arguments", name, bound)
        if bound[name].key is None:
            raise CannotCheck(f"arguments sets {name}, which has no role; list it in the subject's params")
    return {str(bound[name].key): value for name, value in arguments.items()}


def _power_of_two(limit: int) -> int:
    return 1 << max(1, limit).bit_length() - 1
