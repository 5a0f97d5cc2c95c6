"""Find the module-level constants from which a subject reads its rank, and the lines that set them again."""

import dis
import inspect
import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from ..roles.options import AS_RANK
from ..runtime.launchers import LAUNCHER_VARIABLES, launcher_variables
from .assignments import NAMES_A_VARIABLE, assignments_of, is_rebound, module_with_source
from .binding import Binding
from .imports import file_of, is_installed
from .naming import half_of_ranks

FROM_CONSTANTS = "it reads its rank from constants of a module, so those are set again for each rank"
_NAMED_AS_A_PLACE = re.compile(r"(?:ddp_|dp_|global_|data_parallel_)?(rank|world)(?:_size)?")
Global = tuple[ModuleType, str]  # its name may be dotted, as `args.rank` is


class Line(NamedTuple):
    module: ModuleType
    source: str
    is_safe: bool = True  # to run again, and to show in a script
    is_by_name: bool = False  # it stands in for a helper, which may set other globals too


class Constants(NamedTuple):
    line: str = ""  # that sets them from the environment, if that can be done
    variables: tuple[str, ...] = ()  # of a launcher, that the line reads
    note: str = ""


def constants_of(binding: Binding) -> Constants:
    """Describe the constants that hold its world size, and its rank unless it is given one."""
    lines, factory = _lines(tuple(binding.bases)), binding.subject.factory
    variables = tuple(dict.fromkeys(NAMES_A_VARIABLE.findall("\n".join(line.source for line in lines))))
    places = {(launcher_variables(0, 2)[name], launcher_variables(1, 2)[name]) for name in variables}
    takes_rank = any(half_of_ranks(parameter.name) is AS_RANK for parameter in binding.parameters)
    if ("2", "2") not in places or not (takes_rank or ("0", "1") in places):
        return Constants()
    is_stale = any(line.is_by_name for line in lines) and _reads_a_computed_switch(tuple(binding.bases))
    if is_stale or not all(line.is_safe for line in lines):
        return Constants(
            note="its ranks are not tried, since it reads a global that a call may make from the rank"
        )
    own, calls = sys.modules.get(getattr(factory, "__module__", "")), []
    for module, group in groupby(lines, lambda line: line.module):
        name = f"{binding.reference}.__module__" if module is own else repr(module.__name__)
        source = "\n".join(line.source for line in group)
        calls.append(f"exec({source!r}, vars(sys.modules[{name}]))")
    return Constants("; ".join(calls), variables, FROM_CONSTANTS)


@cache
def _lines(factories: tuple[Any, ...]) -> list[Line]:
    reads = dict.fromkeys(_globals_read(factories))
    return list(dict.fromkeys(line for read in reads for line in _setting(read, set())))


def _reads_a_computed_switch(factories: tuple[Any, ...]) -> bool:
    """Say whether they read a global such as `distributed`, which is off and would stay so on every rank."""
    switches = (read for read in _globals_read(factories) if _value(read) is False)
    return any(_is_computed(read) and not _setting(read, set()) for read in switches)


def _is_computed(read: Global) -> bool:
    own = assignments_of(read[0]).get(read[1], [])
    return any(not one.is_literal for one in own) or (bool(own) and is_rebound(*read))


def _globals_read(factories: tuple[Any, ...]) -> Iterator[Global]:
    """Yield each global that these read, also through the user's own functions and classes that they name."""
    pending = list(factories)
    for owner in pending:
        if not (module := module_with_source(getattr(owner, "__module__", None))):
            continue
        members = vars(owner) if inspect.isclass(owner) else {}
        yield from ((module, f"{owner.__name__}.{name}") for name in members if type(members[name]) is int)
        for member in members.values() or [owner]:
            function = inspect.unwrap(getattr(member, "fget", member))
            for name in _names_loaded(function.__code__) if inspect.isfunction(function) else ():
                if not callable(value := _value(read := _at_home(module, name))):
                    yield read
                elif value not in pending and not is_installed(file_of(inspect.getmodule(value)) or ""):
                    pending += getattr(value, "__mro__", [value])


def _names_loaded(code: CodeType) -> Iterator[str]:
    """Yield each global name that the code loads, alone and with the attribute that it takes from that."""
    for one, following in pairwise(dis.get_instructions(code)):
        if one.opname == "LOAD_GLOBAL":
            yield one.argval
            if following.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                yield f"{one.argval}.{following.argval}"
    for inner in code.co_consts:
        yield from _names_loaded(inner) if isinstance(inner, CodeType) else ()


def _at_home(module: ModuleType, name: str) -> Global:
    """Follow a name such as `config.RANK` into the module that holds it."""
    first, _, attribute = name.partition(".")
    owner = vars(module).get(first)
    return (owner, attribute) if attribute and inspect.ismodule(owner) else (module, name)


def _value(read: Global) -> Any:
    first, _, attribute = read[1].partition(".")
    value = vars(read[0]).get(first)
    return inspect.getattr_static(value, attribute, None) if attribute else value


def _setting(read: Global, seen: set[Global]) -> list[Line]:
    """Give the lines that set a global from the rank, after those of the globals that they use."""
    (module, name), value = read, _value(read)
    if read in seen or value is None or callable(value) or inspect.ismodule(value):
        return []
    own = assignments_of(module).get(name, []) if module_with_source(module.__name__) else []
    lines: list[Line] = []
    for at, assignment in enumerate(own):
        uses = [_at_home(assignment.origin or module, used) for used in assignment.uses]
        before = [line for used in uses for line in _setting(used, seen | {read})]
        # One such as `SEED += RANK` needs the first value back, or each rank would add to the last one's.
        starts = own[:at] if read in uses else []
        if (before or NAMES_A_VARIABLE.search(assignment.source)) and (starts or read not in uses):
            lines += [*before, *(Line(module, one.source, one.is_safe) for one in (*starts, assignment))]
    # It may come from a helper that cannot be called twice, as in `rank, world_size = set_up_ranks()`.
    is_out_of_reach = bool(own) and _is_computed(read) and not (lines and all(line.is_safe for line in lines))
    if is_out_of_reach and type(value) is int and (variable := _variable_named(name.rpartition(".")[2])):
        return [Line(module, f"import os; {name} = int(os.environ[{variable!r}])", is_by_name=True)]
    return lines


def _variable_named(name: str) -> str | None:
    if (name := name.strip("_")).upper() in LAUNCHER_VARIABLES:
        return name.upper()
    place = _NAMED_AS_A_PLACE.fullmatch(name.lower())
    return place and {"rank": "RANK", "world": "WORLD_SIZE"}[place[1]]
