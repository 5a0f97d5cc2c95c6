"""Turn the arguments of `check`, `fuzz`, `pin` and `init` into targets and settings."""

import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ..config import pyproject
from ..config.settings import OPTIONS, Settings
from ..errors import CannotCheck
from ..scenarios.registry import defines_invariants
from ..search.pool import require_fork
from ..stored import saved
from ..subjects.targets import Target, load, load_one
from . import replays

MOST_JOBS = 8  # by default, since each may take its whole allowance of memory


def n_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def settings_of(arguments: Namespace) -> Settings:
    require_fork()
    given = {key: vars(arguments).get(key) for key in OPTIONS}
    jobs = min(n_cores(), MOST_JOBS)
    settings = pyproject.find(Path.cwd()).settings(given, jobs=jobs, spare_jobs=MOST_JOBS - jobs)
    if not (cases := _saved_cases(arguments)):
        return settings
    only = arguments.only or ["completes", *(case.invariant for case in cases)]
    return replace(settings, only=tuple(only), replays=tuple(case.path for case in cases))


def chosen_targets(arguments: Namespace) -> list[Target]:
    """Load the named targets, or else those of pyproject.toml. A command after `--` needs none.

    Saved cases narrow them to their own subjects, and `--reference` adds the bundled ones.
    """
    here = Path.cwd()
    project, cases = pyproject.find(here), _saved_cases(arguments)
    names = [text for text in arguments.targets if not replays.names_a_case(text)]
    targets = [target for text in names for target in load(text, here, defines_invariants)]
    names_nothing = not (targets or arguments.reference or cases)
    if names_nothing and (project.target_names or not arguments.run):
        targets = project.targets()  # which raises if it lists none
    inner = load_one(arguments.inner, here) if arguments.inner else None
    if inner:
        targets = pyproject.promising(targets, {"inner": inner}, only_wrappers=True)
    if cases and not arguments.reference:
        targets = replays.subjects_of(cases, targets, project, inner)
    targets = list({target.name: project.with_known(target) for target in targets}.values())
    if not arguments.reference:
        return targets
    targets += _reference_targets(here)
    return replays.subjects_of(cases, targets, project, inner) if cases else targets


def _reference_targets(here: Path) -> list[Target]:
    bundled = load("samplercheck.invariants.subjects.bundled", here)
    return [Target(f"reference:{target.name.rpartition(':')[2]}", target.subject) for target in bundled]


def _saved_cases(arguments: Namespace) -> list[saved.Saved]:
    cases = [saved.read(Path(text)) for text in arguments.targets if replays.names_a_case(text)]
    if cases and arguments.command != "check":
        raise CannotCheck(f"a saved case is replayed with: samplercheck check {cases[0].path}")
    return cases
