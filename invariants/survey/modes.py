"""A rule for the tail may be given as a word, as in last_batch="discard"."""

import ast
import inspect
import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..contract.terms import Contract
from ..subjects.observed import Effect, Kind
from ..subjects.parameters import Bound
from ..trace.model import Trace
from .effects import EVEN, Experiments, Setting, as_tail

MOST_MODES = 4


def other_modes(parameter: Bound, factory: Any) -> list[str]:
    """Give the words that its annotation lists, or that the code compares it with.

    Any other text could be a path, so it is never varied.
    """
    annotation = str(parameter.parameter.annotation)
    words = re.findall(r"""['"](\w+)['"]""", annotation) if "Literal[" in annotation else []
    for base in getattr(factory, "__mro__", [factory]):
        with suppress(OSError, TypeError, SyntaxError):
            words += _compared_with(parameter.name, ast.parse(textwrap.dedent(inspect.getsource(base))))
    others = [word for word in dict.fromkeys(words) if word != parameter.default]
    # Code that asks only for the default takes any other word for the opposite.
    return others[:MOST_MODES] or (["other"] if words else [])


def _compared_with(name: str, tree: ast.AST) -> list[str]:
    words = []
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.Compare)):
        if ast.unparse(node.left).rpartition(".")[2].lstrip("_") == name:
            constants = (constant.value for constant in ast.walk(node) if isinstance(constant, ast.Constant))
            words += [
                constant for constant in constants if isinstance(constant, str) and constant.isidentifier()
            ]
    return words


@dataclass
class _Switch:
    """This presents a word as a switch, which is on for the default word and off for another."""

    trying: Experiments
    other: str

    def __post_init__(self) -> None:
        self.name, self.n, self.draws_by_class = self.trying.name, self.trying.n, False
        self.default: Any = True
        self.has_own_data, self.classes = False, self.trying.classes

    def trace(self, value: Any, setting: Setting = EVEN) -> Trace | None:
        return self.trying.trace(self.trying.default if value else self.other, setting)

    def contract(self, setting: Setting) -> Contract:
        return self.trying.contract(setting)


def as_tail_mode(trying: Experiments, others: list[str]) -> Effect | None:
    for other in others:
        if (effect := as_tail(_Switch(trying, other))) and (way := effect.coverage[True]):
            return replace(effect, kind=Kind.TAIL, coverage={trying.default: way}, uneven=())
    return None
