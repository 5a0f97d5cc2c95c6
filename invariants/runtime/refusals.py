"""Telling a sampler that says no from one that breaks."""

import dis
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class Refused(SystemExit):
    """The sampler refuses this configuration, which is no fault: a script ends with status 0."""


def is_refusal(error: Exception) -> bool:
    """Whether the error is the sampler's own `raise` or `assert`, and not that of a library that it calls."""
    if "in DataLoader worker" in str(error):
        file, code = [("", ""), *re.findall(r'File "(.*)", line .*\n\s*(.*)', str(error))][-1]
        is_own = code.startswith(("raise", "assert")) and not re.search(r"/(numpy|torch|random\.py)\b", file)
        return is_own and isinstance(error, ValueError | AssertionError | NotImplementedError)
    *_, (frame, line) = frames = list(traceback.walk_tb(error.__traceback__))
    module, is_building = (
        frame.f_globals.get("__name__", ""),
        any(f.f_code.co_name == "__init__" for f, _ in frames),
    )
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not last or dis.opname[frame.f_code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
        return False
    if isinstance(error, AssertionError) and not is_building:
        # One that checks the length of the sampler's own result has found a fault in it.
        nearby = "".join(linecache.getline(frame.f_code.co_filename, line - back) for back in (1, 0))
        if re.search(r"len\(\w+\) *[=!]=|[=!]= *len\(\w+\)", nearby):
            return False
    if module.startswith("torch.utils.data"):
        return is_building or module.endswith(("sampler", "distributed"))
    is_library = module.partition(".")[0] in {"numpy", "scipy", "pandas", "torch", *sys.stdlib_module_names}
    return not is_library and not isinstance(error, LookupError | AttributeError | MemoryError)


@contextmanager
def may_refuse(*errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, errors) or (not errors and is_refusal(error)):
            raise Refused from error
        raise


def any_error(_: Exception) -> bool:
    return True
