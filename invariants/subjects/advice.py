"""Tells the user what to write when the checker cannot fill a parameter."""

import re

from ..errors import CannotCheck
from ..roles.containers import AS_FILES, is_of_files
from .declaration import Subject, factory_name, public_module
from .learned import Learned
from .naming import resembled
from .parameters import Bound, bound_parameters


class Unfilled(CannotCheck):
    """No role fills some required parameters."""

    parameters: list[str]


def unfilled(subject: Subject, blanks: list[Bound]) -> Unfilled:
    """Make the error for required parameters that nothing fills."""
    parameters = [blank.path for blank in blanks]
    error = Unfilled(f"no role fills {', '.join(parameters)}. {to_paste(subject, blanks)}")
    error.parameters = parameters
    return error


def from_a_command(subject: Subject) -> str:
    """Explain how to have the arguments taken from a real call. This advice always comes first."""
    return (
        "Have the arguments taken from a real call, by naming a test or script that builds it:\n"
        f"  samplercheck check {subject.name} -- pytest tests/test_sampler.py\n"
        f"In Python that is subject(..., example=lambda: {factory_name(subject.factory)}(...)).\n"
    )


def to_paste(subject: Subject, blanks: list[Bound]) -> str:
    """Explain each way to fill the blank parameters, with code to paste."""
    return from_a_command(subject) + _by_declaring(subject, blanks)


def _by_declaring(subject: Subject, blanks: list[Bound]) -> str:
    name, module = factory_name(subject.factory), public_module(subject.factory)
    params = ", ".join(f'"{blank.path}": [...]' for blank in blanks)
    if any(map(_is_of_data, blanks)):
        return _with_own_data(subject, blanks)
    if subject.declared_in:
        return f"Or add values to try to its subject: params={{{params}}}"
    return (
        "Or put this in a file, list the values to try in place of each `...`, and check that file:\n\n"
        f"from {module} import {name}\nfrom samplercheck.invariants import subject\n\n"
        f"checked = subject({name}, params={{{params}}})"
    )


def _is_of_data(bound: Bound) -> bool:
    """Whether it takes files or a dict, so that a user has one value for it and not several to try."""
    like = resembled(bound.name)
    return bool(like and is_of_files(like[1])) or bool(
        re.search("(?i)dict|mapping|path", f"{bound.name} {bound.parameter.annotation}")
    )


def _with_own_data(subject: Subject, blanks: list[Bound]) -> str:
    name, module = factory_name(subject.factory), public_module(subject.factory)
    values = {blank.path: _example(blank) for blank in blanks}
    others = [
        parameter
        for parameter in bound_parameters(subject, Learned())
        if parameter.name not in values and parameter.role and not parameter.owners
    ]
    passed = [
        parameter.name
        for parameter in others
        if parameter.role and parameter.role.key in ("world_size", "num_workers", "seed", "batch_size")
    ]
    arguments = ", ".join(
        [*(f"{key}={value}" for key, value in values.items()), *(f"{name}={name}" for name in passed)]
    )
    sets = " ".join(f'--set "{key}={value}"' for key, value in values.items())
    return (
        "Or put this in a file, with your own data in place of the example, and check its make_loader:\n\n"
        f"from {module} import {name}\n\n"
        f"def make_loader({', '.join(passed)}):\n    return {name}({arguments})\n\n"
        f"Or audit one run: samplercheck audit {subject.name} {sets}"
    )


def _example(bound: Bound) -> str:
    form = (resembled(bound.name) or (None, None))[1]
    if re.search("(?i)dict|mapping", f"{bound.name} {bound.parameter.annotation}"):
        return "{'a': ..., 'b': ...}"
    return "['data/a', 'data/b']" if form is AS_FILES else "'data/train'" if _is_of_data(bound) else "..."
