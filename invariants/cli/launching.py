"""Run the user's command after `--`, and collect the results of the calls that it made."""

import os
import subprocess
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..config import pyproject
from ..config.settings import Settings
from ..errors import CannotCheck
from ..judges.wording import plural
from ..search.pool import require_fork
from ..subjects.calls import FactoryId, identity_of
from ..subjects.targets import Target
from ..watch.launching import BOOT
from .choosing import chosen_targets
from .exchange import VARIABLE, CallResult, CallStatus, Exchange, Request

# This is run on each call, in a fork of the command.
ForCall = Callable[[Request, Target, Settings], tuple[Any, CallStatus]]


def results_of_calls(
    arguments: Namespace, for_call: ForCall, most_calls: int = 1
) -> tuple[list[Any], list[str]]:
    """Return what `for_call` gave for each call, and notes on what was left out."""
    require_fork()
    if arguments.reference:
        raise CannotCheck("--reference takes no command")
    targets = chosen_targets(arguments)
    wanted = {identity_of(target.subject.factory): target for target in reversed(targets)}
    project = None if arguments.targets else os.path.realpath(pyproject.find(Path.cwd()).root)
    name = f"{for_call.__module__}:{for_call.__name__}"
    with TemporaryDirectory(prefix="samplercheck-", ignore_cleanup_errors=True) as folder:
        exchange = Exchange(Path(folder))
        exchange.ask(Request(arguments, os.getcwd(), frozenset(wanted), project, most_calls, name))
        _run(arguments.run, folder)
        answers = _best(every_answer := exchange.answers())
        identities = dict.fromkeys(answer.identity for answer in answers)
        notes = [
            f"{identity[1]} was built in {count} more ways; to check one, run only the test that does so"
            for identity in identities
            if (count := exchange.n_left_out(identity))
        ]
    passed_over = Counter(answer.identity[1] for answer in every_answer)
    passed_over -= Counter(answer.identity[1] for answer in answers)
    notes += [f"{plural(n, 'call')} of {name} could not be checked" for name, n in passed_over.items()]
    if errors := [answer.result for answer in answers if isinstance(answer.result, Exception)]:
        raise CannotCheck(str(errors[0]))
    missing = [target for identity, target in wanted.items() if identity not in identities]
    if not answers or any(target.name in arguments.targets for target in missing):
        raise CannotCheck(_never_built(arguments, missing))
    notes += [f"{target.name} was left out: the command never built it" for target in missing]
    return [answer.result for answer in answers], notes


def _run(command: list[str], folder: str) -> None:
    path = os.pathsep.join(filter(None, [str(BOOT), os.environ.get("PYTHONPATH")]))
    print("running the command, which waits at each call that is checked", file=sys.stderr, flush=True)
    try:
        # Its output goes beside the progress, so that stdout holds only the report.
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path, VARIABLE: folder}, stdout=2)
    except OSError as error:
        raise CannotCheck(f"{command[0]} cannot be run: {error.strerror}") from None
    if done.returncode:
        how = f"status {done.returncode}" if done.returncode > 0 else f"signal {-done.returncode}"
        raise CannotCheck(f"the command failed, with {how}, so its calls are not taken")


def _best(answers: list[CallResult]) -> list[CallResult]:
    """Keep each class's suitable calls, or else the first that was not."""
    by_class: dict[FactoryId, list[CallResult]] = {}
    for answer in answers:
        by_class.setdefault(answer.identity, []).append(answer)
    kept = ([answer for answer in own if answer.is_suitable] or own[:1] for own in by_class.values())
    return [answer for own in kept for answer in own]


def _never_built(arguments: Namespace, missing: list[Target]) -> str:
    names = [target.name for target in missing if target.name in arguments.targets] or arguments.targets
    what = " or ".join(names) or "a sampler class of this project"
    return (
        f"the command never built {what}. A subclass, or a call that raises, "
        "does not count. Its Python must have samplercheck installed, and must heed PYTHONPATH"
    )
