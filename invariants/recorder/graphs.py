"""Find the calls of a model that no gradient can reach, since their graph was freed too early.

A mark lies in the graph's own metadata, and so dies with it. No hook of ours runs in a backward pass.
"""

import weakref
from collections import deque
from typing import Any

from ..trace import layout
from .process import at_fork, current

MOST_MARKED = 8  # calls. A graph that outlives so many is being summed up for one backward pass


class _Mark:
    __slots__ = ("__weakref__",)


_marked: deque[tuple[int, weakref.ref[_Mark]]] = deque(maxlen=MOST_MARKED)  # each with its call's entry
at_fork.append(_marked.clear)


def mark(entry: int, outputs: list[Any]) -> None:
    note_freed()
    token = _Mark()
    if nodes := [node for output in outputs if (node := output.grad_fn) is not None]:
        for node in nodes:
            node.metadata[entry, __name__] = token
        _marked.append((entry, weakref.ref(token)))


def note_freed(is_backward: bool = False) -> None:
    """Note the graphs that have been freed.

    A backward pass may reach any graph that is left, so those are forgotten.
    """
    for pair in list(_marked):
        if pair[1]() is None:
            current().add(layout.FREED, value=pair[0] % 2**32)
            _marked.remove(pair)
    if is_backward:
        _marked.clear()
