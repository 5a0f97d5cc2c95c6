"""Which subject a saved case is replayed on, once modules have moved and not all subjects are checked."""

import re
import sys
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from ..subjects.definitions import definitions_of
from .saved import Saved


@dataclass
class Matching:
    cases: list[Saved] = field(default_factory=list)  # each under the name of a subject of this run
    of_others: list[Saved] = field(default_factory=list)  # whose subjects exist, and are not in this run
    notes: list[str] = field(default_factory=list)


def matched(cases: list[Saved], owners: list[str], root: Path, by_request: bool = False) -> Matching:
    """A case that is replayed `by_request` needs no notes, and goes to a lone subject whatever its name."""
    matching, exists = (
        Matching(),
        cache(lambda owner: all(_exists(each, root) for each in owner.split(" around "))),
    )
    for case in cases:
        heirs = heirs_of(case, owners) or (owners if by_request and len(owners) == 1 else [])
        if case.owner in owners or by_request:
            matching.cases += [replace(case, owner=each) for each in heirs]
        elif exists(case.owner):
            matching.of_others.append(case)
            if heirs:
                matching.notes.append(
                    f"{case.path} is a saved case of {case.owner}, so {heirs[0]} did not get it"
                )
        else:
            matching.cases += [replace(case, owner=each) for each in heirs]
            done = f"was given to {', '.join(heirs)} instead" if heirs else "was not replayed"
            matching.notes.append(
                f"saved case {case.path} matches no subject, since {case.owner} was not found, and {done}; "
                'put the new name under "subject" in that file, or delete it'
            )
    return matching


def heirs_of(case: Saved, owners: list[str]) -> list[str]:
    """Its own subject, or else those of the same name in other modules."""
    if case.owner in owners:
        return [case.owner]
    return [each for each in dict.fromkeys(owners) if _bare(each) == _bare(case.owner)]


def _bare(owner: str) -> str:
    return re.sub(r"\S*:", "", owner)


def _exists(level: str, root: Path) -> bool:
    stem, _, name = level.rpartition(":")
    for module_name, module in list(sys.modules.items()):
        value = getattr(module, "__dict__", {}).get(name) if module_name.rpartition(".")[2] == stem else None
        if getattr(value, "__module__", None) == module_name:  # and not just imported there
            return True
    # A lambda has no name to look for, and a partial no module.
    return name == "<lambda>" or stem == "functools" or any(definitions_of(stem, name, root))
