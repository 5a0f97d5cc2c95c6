"""Tell the user what to write when the checker cannot fill a parameter."""

from ..errors import CannotCheck
from .declaration import Subject, factory_name, public_module
from .parameters import Bound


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
    name, module = factory_name(subject.factory), public_module(subject.factory)
    params = ", ".join(f'"{blank.path}": [...]' for blank in blanks)
    if subject.declared_in:
        return from_a_command(subject) + f"Or add values to try to its subject: params={{{params}}}"
    return from_a_command(subject) + (
        "Or put this in a file, list the values to try in place of each `...`, and check that file:\n\n"
        f"from {module} import {name}\nfrom samplercheck.invariants import subject\n\n"
        f"checked = subject({name}, params={{{params}}})"
    )
