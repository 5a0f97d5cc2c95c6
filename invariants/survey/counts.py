"""Find out what a guessed count stands for, from the rows that it leads to."""

from collections.abc import Callable
from typing import Any

from ..roles.role import AS_INPUT
from ..runtime.passes import batch_sizes, is_flat, rows_of
from ..subjects.binding import Binding
from ..subjects.naming import REQUIRED
from ..subjects.parameters import Bound
from .surveyor import Surveyor, TrialRun

FitsCount = Callable[[list[Any], int], bool]


def _is_size(steps: list[Any], value: int) -> bool:
    rows = rows_of(steps)
    return set(map(type, rows)) == {int} and value / 2 < max(rows) < value


def _is_draws(steps: list[Any], value: int) -> bool:
    return len(rows_of(steps)) == value


def _is_batch_size(steps: list[Any], value: int) -> bool:
    return not is_flat(steps) and max(batch_sizes(steps), default=0) == value and len(steps) > 1


# The values are primes, which a sampler that rounds would not keep to.
_TESTS: dict[str, tuple[FitsCount, tuple[int, int], str]] = {
    "n": (_is_size, (61, 149), "the number of rows, since the rows run up to it"),
    "batch_size": (_is_batch_size, (5, 7), "the batch size, since full batches have that many rows"),
    "num_samples": (_is_draws, (37, 61), "the draws of an epoch, since a pass has that many"),
}


def with_counts(surveyor: Surveyor) -> Surveyor:
    for key, (fits, values, meaning) in _TESTS.items():
        for parameter in _candidates(surveyor.binding, key):
            if _follows(surveyor, parameter, fits, values):
                note = f"{parameter.path} is read as {meaning}"
                surveyor = surveyor.learning(note, renamed={parameter.name: key})
                break
    return surveyor


def _candidates(binding: Binding, key: str) -> list[Bound]:
    if binding.has_size if key == "n" else key in binding.roles:
        return []
    if binding.example and not binding.learned.varies_size:
        return []
    free = [one for one in binding.parameters if not one.role and one.source in ("guessed", "call")]
    free = [one for one in free if one.source == "call" or one.options[1:] or one.is_unknown]
    # The batch of all ranks together is not that of one.
    counts = [one for one in free if type(one.options[0]) is int and "global" not in one.name]
    # With no data to draw from, a number of samples may be that of the data.
    draws = [one for one in binding.own_parameters("num_samples") if one.default is REQUIRED]
    draws = [one for one in draws if not one.options]
    return counts + draws if key == "n" else counts


def _follows(surveyor: Surveyor, parameter: Bound, fits: FitsCount, values: tuple[int, int]) -> bool:
    n_matching = 0
    for case, recipe in surveyor.cases(surveyor.recipes(4, "even")):
        for value in values:
            if steps := surveyor.steps(case.but(**{str(parameter.key): value}), recipe):
                if not fits(steps, value):
                    return False
                n_matching += 1
    return n_matching > len(values)


def with_lengths_of_sources(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """Take `lengths` for the sizes of sources, and not of rows, if the rows run up to their sum."""
    binding = surveyor.binding
    names = [parameter.name for parameter in binding.own_parameters("lengths") if parameter.form is AS_INPUT]
    if not names or binding.size_keys:
        return surveyor
    passes = [(trial.case, rows_of(surveyor.steps(trial.case, trial.recipe) or [])) for trial in seen[:4]]
    ends = [(case, max(rows)) for case, rows in passes if set(map(type, rows)) == {int}]
    if not ends or not all(2 * case.n < end < sum(case.lengths) for case, end in ends):
        return surveyor
    note = f"{names[0]} is read as the sizes of sources, since the rows run up to their sum"
    return surveyor.learning(note, renamed=dict.fromkeys(names, "sizes"))
