"""Turn a command line into an exit status. A command is imported only once its arguments are read."""

import gc
import os
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from ..errors import CannotCheck
from ..reports.text import complain
from ..runtime.accelerators import hide_accelerators_from_imports
from . import console
from .parser import parse, report_flags


def main() -> NoReturn:
    console.take_over()
    hide_accelerators_from_imports()
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    status = exit_status(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)  # a target's threads or exit hooks must not hold up or change the verdict


def exit_status(argv: list[str]) -> int:
    try:
        arguments = parse(argv)
        module, _, function = arguments.handler.partition(":")
        status: int = getattr(import_module(f".{module}", __package__), function)(arguments)
    except CannotCheck as error:
        complain(error)
        return _without_a_report(argv, str(error))
    except KeyboardInterrupt:
        complain("interrupted")
        return _without_a_report(argv, None)
    except Exception:
        traceback.print_exc()
        return _without_a_report(argv, f"the check itself failed:\n{traceback.format_exc()}")
    return status


def _without_a_report(argv: list[str], error: str | None) -> int:
    """Rewrite the reports that were asked for, or the last run's would pass for this one's."""
    flags, is_gate = report_flags(argv), argv[:1] in (["check"], ["fuzz"])
    if is_gate or (any(flags.values()) and argv[0] != "bench"):
        try:
            from .delivery import deliver_failure

            deliver_failure(error, flags, is_gate)
        except (Exception, KeyboardInterrupt) as other:  # it must not change the exit status
            complain(f"the reports could not be rewritten: {other!r}")
    return 130 if error is None else 2  # 1 would claim a finding
