"""Vary each parameter that has no role, to see what it causes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ..probe.journal import Journal
from ..roles.options import AS_RANK
from ..search.pool import Job, Pool, Send
from ..subjects.advice import unfilled
from ..subjects.modes import other_modes
from ..subjects.naming import NAMES_A_LOCAL_RANK, NAMES_A_NODE, REQUIRED, half_of_ranks
from ..subjects.observed import Effect, Kind
from ..subjects.parameters import Bound
from . import effects
from .effects import ODD, Varying
from .surveyor import Surveyor

# A call counts as hung after so many seconds, plus so many times what the subject usually takes to start.
SECONDS_FOR_A_CALL, SLOWER_THAN_USUAL = 3, 30
UNFINISHED = Effect(Kind.OTHER, has_finished=False)  # the result of an experiment that hung or died
MOST_SWITCHES = 5  # that are turned, one at a time, in case a parameter needs one of them
SMALL_CAP = 12
REAL_RATE = 0.01  # at which a rank of an ordinary run often draws no row
MOST_PROCESSES = 12  # the parameter may count them, and each may import torch


def with_seeds(surveyor: Surveyor) -> Surveyor:
    """Find the parameters that act as seeds. This comes first, since unseeded passes cannot be compared."""
    for parameter in surveyor.binding.unexplained:
        value, has_seed = _usual_value(parameter), bool(surveyor.binding.own_parameters("seed"))
        is_epoch = "epoch" in parameter.name.lower()
        may_be_seed = value is None or (type(value) is int and (is_epoch or not has_seed))
        if not may_be_seed or parameter.source == "params":
            continue
        if (effect := _isolated(surveyor, partial(_seed_of, parameter))) is UNFINISHED:
            surveyor = _noting_unfinished(surveyor, parameter)
        elif effect and is_epoch:
            surveyor = _with_effect(surveyor, parameter, replace(effect, kind=Kind.EPOCH))
            example, methods = surveyor.binding.example, [name for name, _ in parameter.owners[:1]]
            if example and methods and methods[0] in example.setup:
                surveyor = surveyor.learning(needs_epoch=methods[0])
        elif effect:
            surveyor = _as_role(surveyor, parameter, "seed", effect)
    return surveyor


def with_effects(surveyor: Surveyor) -> Surveyor:
    """Find what each number and switch does. Unclear ones are tried twice, since one can hide another."""
    for unclear in ([None], [Kind.OTHER, Kind.INERT]):
        for parameter in surveyor.binding.unexplained:
            is_number = isinstance(_usual_value(parameter), int | float)
            if is_number and surveyor.binding.kind_of(parameter) in unclear:
                effect = _isolated(surveyor, partial(_effect_of, parameter)) or UNFINISHED
                surveyor = _with_effect(surveyor, parameter, effect)
        if not any(one.neutral or one.coverage for one in surveyor.binding.observed.effects.values()):
            break
    return surveyor


def with_modes(surveyor: Surveyor) -> Surveyor:
    for parameter in surveyor.binding.unexplained:
        is_word = parameter.key is None and type(parameter.default) is str
        others = other_modes(parameter, surveyor.binding.subject.factory) if is_word else []
        if others and (
            effect := _isolated(surveyor, _reading(parameter, partial(effects.as_tail_mode, others=others)))
        ):
            if effect is UNFINISHED:
                surveyor = _noting_unfinished(surveyor, parameter)
            else:
                surveyor = _with_effect(surveyor, parameter, effect)
    return surveyor


def without_blind_guesses(surveyor: Surveyor) -> Surveyor:
    """Try each guessed number of unknown meaning as a switch. Refuse one that stays unclear."""
    for parameter in [parameter for parameter in surveyor.binding.unexplained if parameter.is_unknown]:
        if surveyor.binding.kind_of(parameter) in (Kind.INERT, Kind.OTHER):
            switched = surveyor.trying({parameter.name: [True, False]})
            switch = next(one for one in switched.binding.unexplained if one.path == parameter.path)
            effect = _isolated(switched, partial(_effect_of, switch))
            is_of_a_tail = effect and effect.kind in (Kind.DROP_LAST, Kind.TAIL)
            tested = _reading(switch, effects.as_switch)
            if effect and (is_of_a_tail or _isolated(switched, tested) == effects.SWITCH):
                surveyor = _with_effect(switched, switch, effect)
    binding = surveyor.binding
    if blanks := [parameter for parameter in binding.influential if parameter.is_unknown]:
        raise unfilled(binding.subject, blanks)
    return surveyor


def _reading(
    parameter: Bound, read: Callable[[Varying], Effect | None]
) -> Callable[[Surveyor], Effect | None]:
    """Make the experiment that applies one test to a parameter, under each setting of the switches."""
    return lambda surveyor: next(filter(None, map(read, _varying(surveyor, parameter))), None)


def _usual_value(parameter: Bound) -> Any:
    """Give the value that experiments start from, or `...` where there are none to make."""
    if NAMES_A_LOCAL_RANK.fullmatch(parameter.name) or NAMES_A_NODE.fullmatch(parameter.name):
        return ...  # other values would name a machine that the ranks do not have
    if parameter.source == "call" and half_of_ranks(parameter.name) is AS_RANK:  # no other may exist
        return ...
    if isinstance(parameter.options, list):
        return parameter.options[0]
    return ... if parameter.options is not None or parameter.default is REQUIRED else parameter.default


def _isolated(surveyor: Surveyor, experiment: Callable[[Surveyor], Effect | None]) -> Effect | None:
    """Run an experiment in its own process. A value that nobody chose may hang it, which is no finding."""

    def work(journal: Journal, send: Send) -> None:
        send(experiment(replace(surveyor, journal=journal)))

    found: list[Effect | None] = [UNFINISHED]
    patience = SECONDS_FOR_A_CALL + SLOWER_THAN_USUAL * surveyor.seconds_to_start
    timeout = min(surveyor.settings.timeout, patience)
    pool = Pool(replace(surveyor.settings, jobs=1, timeout=timeout))
    pool.queue.append(Job(work, found.append, lambda _: None, most_processes=MOST_PROCESSES))
    pool.run(surveyor.journal.rest)
    return found[-1]


def _noting_unfinished(surveyor: Surveyor, parameter: Bound) -> Surveyor:
    note = f"some value of {parameter.path} hung or ended it, so its effect is not known"
    return surveyor if note in surveyor.binding.learned.notes else surveyor.learning(note)


def _varying(surveyor: Surveyor, parameter: Bound) -> Iterator[Varying]:
    """Vary one parameter under the usual switches, and then with each of them turned."""
    value = _usual_value(parameter)
    if parameter.key is None:
        surveyor = surveyor.trying({parameter.name: [value]})
        parameter = next(bound for bound in surveyor.binding.unexplained if bound.path == parameter.path)
    if base := surveyor.usual_recipe():
        yield (usual := Varying(surveyor, base, parameter, value))
        switches = [key for key in base if isinstance(base[key], bool) and len(surveyor.space.axes[key]) > 1]
        others = [key for key in switches if key not in (parameter.key, "drop_last", "persistent_workers")]
        yield from map(usual.turning, others[:MOST_SWITCHES])


def _seed_of(parameter: Bound, surveyor: Surveyor) -> Effect | None:
    for varying in _varying(surveyor, parameter):
        if effect := effects.as_seed(varying):
            return effect if _is_repeatable(varying, 1) else None
    return None


def _is_repeatable(varying: Varying, value: Any) -> bool:
    one, other = varying.trace(value, ODD), replace(varying, traces={}).trace(value, ODD)
    return not one or not other or effects.are_alike(one, other)


def _effect_of(parameter: Bound, surveyor: Surveyor) -> Effect:
    all_varying = list(_varying(surveyor, parameter))
    if not all_varying:
        return Effect(Kind.OTHER)
    is_repeatable = _is_repeatable(all_varying[0], all_varying[0].default)
    acting = [varying for varying in all_varying if effects.has_influence(varying, is_repeatable)]
    if not acting:
        return Effect(Kind.INERT)
    for reading in effects.readings(acting[0].default):
        if effect := reading(acting[0]):
            base = acting[0].base
            idle = [one.base for one in all_varying if one not in acting and one.trace(one.default, ODD)]
            turned = [[key for key in base if base[key] is not other[key]] for other in idle]
            return replace(effect, requires={keys[0]: base[keys[0]] for keys in turned if len(keys) == 1})
    return Effect(Kind.OTHER)


def _as_role(surveyor: Surveyor, parameter: Bound, role: str, effect: Effect) -> Surveyor:
    options = dict(surveyor.binding.learned.options)
    options.pop(parameter.name, None)
    note = f"{effect.because}, so it is taken for {role}"
    return surveyor.learning(note, renamed={parameter.name: role}, options=options)


def _with_effect(surveyor: Surveyor, parameter: Bound, effect: Effect) -> Surveyor:
    if effect is UNFINISHED:
        surveyor = _noting_unfinished(surveyor, parameter)
    binding, is_free = surveyor.binding, parameter.source != "params"
    if effect.kind is Kind.DROP_LAST and is_free and "drop_last" not in binding.roles and not effect.requires:
        return _as_role(surveyor, parameter, "drop_last", effect)
    if effect.kind is Kind.SHUFFLE:
        if is_free and "shuffle" not in binding.roles and not effect.requires and not binding.wraps:
            return _as_role(surveyor, parameter, "shuffle", effect).observing(shuffles=True)
        effect = Effect(Kind.OTHER)
    options = dict(binding.learned.options)
    if is_free and (values := _values_to_try(parameter, effect)):
        options[parameter.name] = values
    observed = replace(binding.observed, effects={**binding.observed.effects, parameter.name: effect})
    return surveyor.learning(effect.because, observed=observed, options=options)


def _values_to_try(parameter: Bound, effect: Effect) -> list[Any] | None:
    """Choose the search's values, with one at which the parameter does nothing and all is judged."""
    usual = parameter.options or [parameter.default]
    if parameter.is_unknown and effect.kind not in (Kind.INERT, Kind.OTHER):
        usual = [SMALL_CAP, *usual] if effect.kind is Kind.CAP else [3, 2]
        return [0] if effect.kind is Kind.OFFSET else [*usual, *effect.neutral]
    if effect.kind in (Kind.ENDLESS, Kind.SHARDING):
        return list(effect.neutral) or usual[:1]
    if effect.kind is Kind.OFFSET:
        return [0]  # `length` and `resume` give it other values, since a pass that starts late is not whole
    if effect.kind is Kind.RATE and parameter.source == "guessed":
        return [*usual, REAL_RATE]
    if not effect.neutral or isinstance(usual[0], bool):
        return None
    # A cap that no small case reaches could not show the rows that it never draws.
    small = [SMALL_CAP] if effect.kind is Kind.CAP and type(usual[0]) is int and usual[0] > SMALL_CAP else []
    values = list(dict.fromkeys([*usual, *effect.neutral, *small]))
    return values if values[1:] else None
