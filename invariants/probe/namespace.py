"""Define the names that recorded lines can use. `scripts/` spells each of them in plain Python."""

import builtins
from functools import cache
from typing import Any

from .. import runtime
from ..runtime import generators, inputs, launchers, memory, passes, processes, refusals, snapshots, workers
from ..runtime.files import DEFINITIONS
from ..runtime.import_hooks import after_import
from ..scripts.names import IMPORTS
from .collectives import join_group

_MODULES = (refusals, passes, snapshots, generators, inputs, memory, launchers, processes, workers)
_OF_STREAMS = f"from {runtime.__name__}.streams import StandInStream, Streamed"
_LATE = IMPORTS | DEFINITIONS | dict.fromkeys(("StandInStream", "Streamed"), _OF_STREAMS)


class _Builtins(dict[str, Any]):
    """Every record's lines fall back on these names, so none has to copy them."""

    def __missing__(self, name: str) -> Any:
        """Import a library when a line first names it."""
        exec(_LATE[name], found := dict[str, Any](__builtins__=self))
        self[name] = found[name]
        return self[name]


@cache
def namespace() -> dict[str, Any]:
    names = _Builtins(vars(builtins))
    for module in _MODULES:
        names.update({name: value for name, value in vars(module).items() if not name.startswith("_")})
    exec(f"{IMPORTS['copy']}, deepcopy", {}, names)
    names["join_group"] = join_group
    after_import(["torch.utils.data"], inputs.derive_from_torch)
    return names


def is_in_namespace(function: Any) -> bool:
    """Say whether recorded lines can name a function. What `runtime` only imports does not count."""
    name, home = getattr(function, "__name__", ""), getattr(function, "__module__", None)
    is_known = home == "builtins" or name in IMPORTS or any(home == module.__name__ for module in _MODULES)
    return is_known and function is namespace().get(name)
