"""Find the other words that a parameter may take, since last_batch="discard" is a rule for the tail."""

import ast
import re
from typing import Any

from .parameters import Bound
from .signature import tree_of

MOST_MODES = 4


def other_modes(parameter: Bound, factory: Any) -> list[str]:
    """Give the words that its annotation lists, or that the code compares it with.

    Any other text could be a path, so it is never varied.
    """
    annotation = str(parameter.parameter.annotation)
    words = re.findall(r"""['"](\w+)['"]""", annotation) if "Literal[" in annotation else []
    for base in getattr(factory, "__mro__", [factory]):
        tree = tree_of(base)
        words += _compared_with(parameter.name, tree) if tree else []
    others = [word for word in dict.fromkeys(words) if word != parameter.default]
    # Code that asks only for the default takes any other word for the opposite.
    return others[:MOST_MODES] or (["other"] if words else [])


def _compared_with(name: str, tree: ast.AST) -> list[str]:
    words = []
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.Compare)):
        if ast.unparse(node.left).rpartition(".")[2].lstrip("_") == name:
            texts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
            words += [text for text in texts if isinstance(text, str) and text.isidentifier()]
    return words
