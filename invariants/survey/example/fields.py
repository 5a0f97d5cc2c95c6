"""Find the fields of a call's config that the sampler never reads. A whole program's options may be in it."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

from ...probe.arguments import config_reference
from ...probe.probe import Probe
from ...roles.options import AS_RANK, DROP_LAST, WORLD_SIZE
from ...runtime.inputs import Overridden
from ...subjects.holders import SourceOf
from ...subjects.naming import NAMES_A_NODE
from ..surveyor import Surveyor, TrialRun, endless_from

_OF_ALL_FIELDS = {"__dict__", "items", "values", "copy"}


def without_unread_fields(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """Leave each such field as the call has it, and give it no role."""
    binding, heard = surveyor.binding, set[Any]()
    fields = [one for one in binding.parameters if one.owners and not one.is_holder]
    fields = [one for one in fields if one.owners[0][0] not in surveyor.example.setup]
    kinds = {one.owners[-1][1] for one in fields}
    try:
        spies = {config_reference(kind): _listening(kind, heard) for kind in kinds - {Overridden}}
    except TypeError:  # it allows no subclass
        return surveyor
    spies[Overridden.__name__] = partial(_listening_copy, heard)

    def runs(probe: Probe) -> bool:
        (sampler := probe.build()).set_epoch(1)
        sampler.open().take(endless_from(probe.case), probe.name_of(repr))
        sampler.length()
        return True

    spied = replace(surveyor, names=spies)
    has_run = [spied.result(runs, trial.case, trial.recipe) for trial in seen] if fields else []
    if not any(has_run) or heard & _OF_ALL_FIELDS - {one.name for one in fields}:
        return surveyor
    # One that reads the number of ranks, and not its own, has forgotten that, unless it reads its node.
    ranks = [one for one in fields if one.role is WORLD_SIZE]
    works_it_out = any(NAMES_A_NODE.fullmatch(one.name) for one in fields if one.name in heard)
    if not works_it_out and any(one.name in heard for one in ranks if one.form is not AS_RANK):
        heard |= {one.name for one in ranks if one.form is AS_RANK}
    # A short last batch may come in none of these runs.
    heard |= {one.name for one in fields if one.role is DROP_LAST} & SourceOf(binding.subject.factory).words
    unread = [one for one in fields if one.name not in heard]
    # A config that holds nothing but such roles is the sampler's own, and each of them is a promise.
    if not works_it_out and all(one.role and one.owners[-1][1] is not Overridden for one in unread):
        return surveyor
    idle = ", ".join(one.path for one in unread if one.role)
    return surveyor.learning(idle and f"it never reads {idle}", unread=frozenset(one.name for one in unread))


def _listening_copy(heard: set[Any], holder: Any, /, **values: Any) -> Any:
    copy = Overridden(holder, **values)
    try:
        object.__setattr__(copy, "__class__", _listening(type(copy), heard))
    except TypeError:  # as for a class
        heard.update(values)
    return copy


def _listening(kind: Any, heard: set[Any]) -> Any:
    """Give a subclass of a config's class that notes each attribute and key that is read."""

    def attribute(self: Any, name: str) -> Any:
        if sys._getframe(1).f_globals.get("__name__") != "copy":  # a copy listens too
            heard.add(name)
        return kind.__getattribute__(self, name)

    def by_key(method: str) -> Any:
        def read(self: Any, key: Any, *more: Any) -> Any:
            heard.add(key)
            return getattr(dict, method)(self, key, *more)

        return read

    members = {"__module__": kind.__module__, "__getattribute__": attribute, "__slots__": ()}
    if kind is dict:
        members |= {method: by_key(method) for method in ("__getitem__", "get", "pop", "setdefault")}
        members["__iter__"] = lambda self: dict.__iter__(self)  # or `**config` would pass by `__getitem__`
    return type(kind.__name__, (kind,), members)
