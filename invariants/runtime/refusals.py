"""Tell a sampler that says no from one that breaks."""

import dis
import inspect
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# Each file and line whose `raise` has been seen to stop a pass at an ordinary size.
CRASH_SITES: set[tuple[str, int]] = set()


class Refused(SystemExit):
    """The sampler refuses this configuration, which is no fault: a script ends with status 0."""


def is_refusal(error: Exception) -> bool:
    """Say whether the error is the sampler's own `raise` or `assert`, and not a library's."""
    if "in DataLoader worker" in str(error):
        file, code = [("", ""), *re.findall(r'File "(.*)", line .*\n\s*(.*)', str(error))][-1]
        is_own = code.startswith(("raise", "assert")) and not re.search(r"/(numpy|torch|random\.py)\b", file)
        return is_own and isinstance(error, ValueError | AssertionError | NotImplementedError)
    if isinstance(error, ValueError) and type(error).__name__ == "ValidationError":
        return True  # pydantic and msgspec check a declared constraint in compiled code
    *_, (frame, line) = frames = list(traceback.walk_tb(error.__traceback__))
    module = frame.f_globals.get("__name__", "")
    is_building = any(caller.f_code.co_name == "__init__" for caller, _ in frames)
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not last or dis.opname[frame.f_code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
        return False
    if (frame.f_code.co_filename, line) in CRASH_SITES:
        return False
    if isinstance(error, AssertionError) and not is_building and checks_its_result(frame, line):
        return False
    if module.startswith("torch.utils.data"):
        return is_building or module.endswith(("sampler", "distributed"))
    is_library = module.partition(".")[0] in {"numpy", "scipy", "pandas", "torch", *sys.stdlib_module_names}
    return not is_library and not isinstance(error, LookupError | AttributeError | MemoryError)


def checks_its_result(frame: FrameType, line: int) -> bool:
    """Say whether a line compares the length of a result, so that its error shows a fault of its own."""
    nearby = "".join(linecache.getline(frame.f_code.co_filename, line - back) for back in (1, 0))
    return bool(re.search(r"len\(\w+\) *[=!]=|[=!]= *len\(\w+\)", nearby))


def doubtful_site(error: BaseException) -> tuple[str, int] | None:
    """Give the place where a sampler gave up on a pass, unless it said that an argument is wrong.

    That passes for a refusal of too little data. At an ordinary size it is a crash.
    """
    frames = list(traceback.walk_tb(error.__traceback__))
    codes = [frame.f_code for frame, _ in frames if frame.f_globals.get("__name__") != __name__]
    is_in_a_pass = not any(code.co_name == "__init__" for code in codes) and any(
        code.co_name in ("__iter__", "__next__", "sample")
        or (code.co_flags & inspect.CO_GENERATOR and code.co_name != "<genexpr>")
        for code in codes
    )
    if not is_in_a_pass:
        return None
    frame, line = frames[-1]
    is_of_an_argument = isinstance(error, ValueError | TypeError | AssertionError | NotImplementedError)
    if is_of_an_argument and not checks_its_result(frame, line):
        return None
    return frame.f_code.co_filename, line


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
