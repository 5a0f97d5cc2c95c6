"""Define `Workloads`, the class that a user's asv suite derives from."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib import import_module
from numbers import Integral
from typing import Any, ClassVar

from ..cases.space import is_assumed
from ..errors import CannotCheck, spelled, unknown
from ..subjects.advice import unfilled
from ..subjects.binding import Binding, bind
from ..subjects.declaration import as_subject
from .origins import refuse_other_copies
from .trial import Trial
from .workload import LAYOUTS, Workload, by_key

SIZE_VARIABLE = "SAMPLERCHECK_BENCHMARK_SIZE"
SMALL = {"rows": 100_000, "categories": 2_000, "ranges": 10_000}
SETTINGS = ("subject", "rows", "categories", "layouts", "ranges", "arguments", "timeout", "version")


def is_small() -> bool:
    size = os.environ.get(SIZE_VARIABLE) or "full"
    return spelled(f"value of {SIZE_VARIABLE}", size, ("full", "small")) == "small"


class Workloads(ABC):
    """Derive from this in an asv suite and set `subject`. Its roles choose the workloads.

    This class is abstract so that asv passes over it. asv would pass over a subclass with a
    misspelt `subject` just as silently, so a subclass is checked as it is defined.
    """

    rows: ClassVar[Sequence[int]] = (1_000_000, 10_000_000)
    categories: ClassVar[Sequence[int]] = (10, 2_000, 100_000)
    layouts: ClassVar[Sequence[str]] = LAYOUTS
    ranges: ClassVar[Sequence[int]] = (1_000, 100_000)
    arguments: ClassVar[Mapping[str, Any]] = {}
    timeout: ClassVar[float] = 300
    # asv drops results of another version. Raise it whenever a workload or a measure changes.
    version: ClassVar[str] = "1"

    params: ClassVar[list[list[Any]]]
    param_names: ClassVar[list[str]]
    _binding: ClassVar[Binding]

    @property
    @abstractmethod
    def subject(self) -> Any:
        """Give a subject, or a sampler's class or factory."""

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            if not name.startswith("_") and name not in SETTINGS:
                raise unknown(f"setting of {cls.__name__}", name, SETTINGS)
        if cls.subject is vars(Workloads)["subject"]:
            raise CannotCheck(f"{cls.__name__} needs a line such as: subject = MySampler")
        if cls.__name__.startswith("_"):
            raise CannotCheck(f"asv would not run {cls.__name__}, since its name starts with an underscore")
        cls._binding = bind(as_subject(cls.subject))
        given = by_key(cls._binding, cls.arguments)
        unknowns = (parameter for parameter in cls._binding.everywhere if parameter.is_unknown)
        if blanks := [parameter for parameter in unknowns if parameter.key not in given]:
            raise unfilled(cls._binding.subject, blanks)  # only a survey could tell what they are
        if cls._binding.has_parameter("classes"):
            import_module("pandas")  # once, before asv forks a process for each figure
        axes = _axes(cls)
        cls.param_names, cls.params = list(axes), list(axes.values())

    def setup(self, *point: Any) -> None:
        workload = Workload(**dict(zip(self.param_names, point, strict=True)), arguments=self.arguments)
        case = workload.case(self._binding)
        if not is_assumed(case):
            raise NotImplementedError("the subject's `assume` rules this workload out")
        try:
            self._trial = Trial(case)
        except NotImplementedError as error:  # asv would take it for a wish to be skipped
            raise CannotCheck(f"the sampler refuses this workload: {error!r}") from error
        refuse_other_copies()  # only now, since a factory may import late

    def track_peak_bytes(self, *point: Any) -> int:
        """Measure the most that building and one pass hold at any moment, beside the arguments."""
        return self._trial.peak_bytes()

    def track_retained_bytes(self, *point: Any) -> int:
        """Measure what the sampler still holds after a pass."""
        return self._trial.retained_bytes()

    def track_build_seconds(self, *point: Any) -> float:
        return self._trial.build_seconds()

    def track_first_batch_seconds(self, *point: Any) -> float:
        return self._trial.first_batch_seconds()

    def track_pass_seconds(self, *point: Any) -> float:
        return self._trial.pass_seconds()


# asv reads a benchmark's unit from this attribute.
for _name in filter(lambda name: name.startswith("track_"), vars(Workloads)):
    getattr(Workloads, _name).unit = _name.rpartition("_")[2]


def _axes(suite: type[Workloads]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {"rows": _counts("rows", suite.rows)}
    if "labels" in suite._binding.roles:
        axes["categories"] = _counts("categories", suite.categories)
        axes["layout"] = [spelled("layout", layout, LAYOUTS) for layout in _listed("layouts", suite.layouts)]
    if "masks" in suite._binding.roles:
        axes["ranges"] = _counts("ranges", suite.ranges)
    for name in axes.keys() & {"categories", "ranges"}:
        if max(axes[name]) > min(axes["rows"]):
            raise CannotCheck(f"{max(axes[name]):,} {name} do not fit in {min(axes['rows']):,} rows")
    return axes


def _counts(name: str, values: Any) -> list[int]:
    if not all(isinstance(count, Integral) and int(count) > 0 for count in _listed(name, values)):
        raise CannotCheck(f"{name} must hold positive integers, got {values!r}")
    return sorted({min(int(count), SMALL[name]) if is_small() else int(count) for count in values})


def _listed(name: str, values: Any) -> Sequence[Any]:
    if not isinstance(values, list | tuple) or not values:
        raise CannotCheck(f"{name} must be a list or tuple of one value or more, got {values!r}")
    return values
