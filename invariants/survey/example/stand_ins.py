"""Find out whether the checker's own rows can stand in for a call's data, so that the size can vary."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from inspect import isclass
from typing import Any

from ...errors import CannotCheck
from ...roles.data import AS_ROWS, SIZE
from ...roles.options import BATCH_SIZE, INNER
from ...roles.role import AS_IS
from ...runtime.passes import rows_of
from ..counts import with_counts
from ..inputs import runs_with_items
from ..items import with_reader
from ..surveyor import Surveyor
from .replay import length_or_zero, passes_of_call, roles_in_call

MOST_ROWS_NEEDED = 96  # the survey's own cases have this many, so a call that needs more keeps its data


def with_stand_ins(surveyor: Surveyor, reads_data: bool) -> Surveyor | None:
    """Vary the size, if the only data is a wrapped sampler or a dataset whose content changes nothing."""
    unread, roles = surveyor.binding.learned.unread, roles_in_call(surveyor)
    arguments = {name: value for name, value in surveyor.example.arguments.items() if name not in unread}
    kept = [parameter.name for parameter in surveyor.binding.parameters if parameter.is_kept]
    holders = [parameter.name for parameter in surveyor.binding.parameters if parameter.is_holder]
    options = [name for name in holders if not _holds_a_collection(arguments[name])]
    data = [name for name in kept if not (_is_option(arguments[name]) or name in options)]
    datasets = [name for name in data if name in roles and roles[name][1] is AS_ROWS]
    wrapped = [name for name in data if name in roles and roles[name][0] is INNER]
    sizes = {length_or_zero(arguments[name]) for name in datasets}
    sizes |= {arguments[name] for name in roles if roles[name] == (SIZE, AS_IS)}
    # A number such as a window's width needs as many rows. One that equals their number must stay so.
    numbers = [name for name in arguments if name not in roles or roles[name][0] is BATCH_SIZE]
    counts = [arguments[name] for name in numbers if type(arguments[name]) is int]
    if len(data) > len(datasets + wrapped) or len(sizes) > 1 or sizes & {0, *counts}:
        return None
    if any(one.source == "call" for one in surveyor.binding.own_parameters("world_size")):
        return None  # a number of the call follows from its ranks and its size
    batched = {name: "batch_sampler" for name in wrapped if _yields_batches(surveyor, name)}
    varied = surveyor.learning(varies_size=True, renamed=batched)
    if not varied.binding.has_size:  # one of its numbers may be the size, under another name
        varied = varied if reads_data else with_counts(varied)
        sized = [parameter.name for parameter in varied.binding.own_parameters("n")]
        if not sized:
            return None
        sizes = {arguments[sized[0]]}
        counts = [count for count in counts if count not in sizes]
    varied = varied.learning(fewest_rows=min([*sizes, max([1, *counts])]))
    if varied.binding.learned.fewest_rows > MOST_ROWS_NEEDED or not (seen := runs_with_items(varied)):
        return None
    try:
        if not reads_data:
            with_reader(varied, seen)
    except CannotCheck:
        return None  # its items are no row numbers, and only the call's own can be known by their content
    if datasets and not wrapped and not _yields_alike(surveyor, varied):
        return None
    note = f"rows of the checker's own stand in for the call's {' and '.join(data)}, so their number varies"
    return varied.learning(note if data else "")


def _is_option(value: Any) -> bool:
    """Say whether it is a word or a class. A path or a function may hold rows."""
    return isclass(value) or isinstance(value, Enum) or (isinstance(value, str) and value.isidentifier())


def _holds_a_collection(holder: Any) -> bool:
    with suppress(Exception):  # a config may raise for a value that is missing
        own = holder if isinstance(holder, Mapping) else vars(holder)
        return any(length_or_zero(own[name]) for name in own if not str(name).startswith("__"))
    return True


def _yields_batches(surveyor: Surveyor, name: str) -> bool:
    sampler = surveyor.example.copy_of(name)
    surveyor.example.forget_copies()
    with suppress(Exception):
        return isinstance(next(iter(sampler)), list)
    return False


def _yields_alike(real: Surveyor, stand_in: Surveyor) -> bool:
    """Say whether both give the same passes. Where no seed fixes those, whether they hold the same rows."""
    passes, again, others = (passes_of_call(surveyor, 2) for surveyor in (real, real, stand_in))
    if not passes or not others or passes == again:
        return bool(passes) and passes == others
    return Counter(rows_of(passes[0])) == Counter(rows_of(others[0]))
