"""Which role a parameter has, by its name and those of the others."""

import re
from collections import Counter
from collections.abc import Sized
from inspect import Parameter
from typing import get_origin

from ..errors import CannotCheck
from ..roles import ROLES
from ..roles.data import AS_CHANCES, AS_ROWS, SIZE, WEIGHTS
from ..roles.datasets import ITEMS, offer
from ..roles.mixtures import SHARES, SIZES
from ..roles.options import AS_PLACE, AS_RANK, AS_SAMPLER, BUDGET, INNER, WORKERS, WORLD_SIZE, is_bool
from ..roles.role import AS_INPUT, AS_IS, Form, Role
from .learned import Learned
from .promises import Promises
from .signature import alternatives

REQUIRED = Parameter.empty
Filled = dict[str, tuple[Role, Form]]
NAMES: Filled = {name: (role, form) for role in ROLES.values() for name, form in role.names.items()}
ALIASES: Filled = {name: (role, form) for role in ROLES.values() for name, form in role.aliases.items()}
_RANK_NOUN = r"shard|replica|proc|process|node|part\w*|worker|gpu|device|host"
# What may be the other half of a rank or a world size that stands alone.
_PARTNERS = {
    AS_RANK: re.compile(rf"rank$|^({_RANK_NOUN})(_?(id|idx|index))?$"),
    AS_IS: re.compile(rf"world|^size$|^(n|num|total)_?({_RANK_NOUN}|rank)\w*s$|_count$"),
}


def roles_of(parameters: list[Parameter], promises: Promises, learned: Learned) -> Filled:
    roles = {
        each.name: NAMES[each.name]
        for each in parameters
        if each.name in NAMES
        and each.name not in learned.renamed
        and (NAMES[each.name][1].is_value or each.name not in promises.params)
        and _fits(each, *NAMES[each.name], by_annotation=False)
    }
    for each in sorted(parameters, key=lambda each: _is_vague(each.name)):
        if key := learned.renamed.get(each.name):
            roles[each.name] = ROLES[key], AS_INPUT if ROLES[key].gives_size and key != "n" else AS_IS
        elif each.name not in {*NAMES, *learned.renamed} and (found := _by_alias(each, roles, promises)):
            roles[each.name] = found
    required = [each for each in parameters if each.default is REQUIRED]
    roles |= _by_patterns(
        [p for p in required if p.name not in {*roles, *promises.params, *learned.renamed}], roles
    )
    roles = _with_ranks(_with_shares(roles, promises, learned), parameters, promises, learned)
    if promises.inner and all(role is not INNER for role, _ in roles.values()):
        free = [each.name for each in parameters if each.name not in promises.params]
        takers = [name for name in free if name in roles and roles[name][1] is AS_ROWS]
        takers += [name for name in free[:1] if name not in roles or name not in NAMES]
        if not takers:
            raise CannotCheck("inner= is given, but no parameter is named sampler, batch_sampler or inner")
        roles[takers[0]] = INNER, AS_SAMPLER
    return roles


def read_from_dataset(learned: Learned) -> set[str]:
    offers = [ITEMS.get(learned.items), *map(offer, learned.attributes or ())]
    return {each[0] for each in offers if each}


def half_of_ranks(name: str) -> Form | None:
    role, form = NAMES.get(name) or ALIASES.get(name.lower()) or (None, None)
    return form if role is WORLD_SIZE else None


def _is_vague(name: str) -> bool:
    return name.lower() in ALIASES and name.lower() in ALIASES[name.lower()][0].vague


def _fits(parameter: Parameter, role: Role, form: Form, by_annotation: bool = True) -> bool:
    if is_bool(parameter.default) and role.suits is not is_bool:
        return False
    kinds = alternatives(parameter.annotation) if by_annotation else []
    if kinds and all(each in (str, bytes) or getattr(each, "__name__", "") == "Path" for each in kinds):
        return False
    is_number = bool(kinds) and all(each in (int, float, bool) for each in kinds)
    is_number |= by_annotation and isinstance(parameter.default, int | float)
    is_many = by_annotation and isinstance(parameter.default, Sized)
    is_many |= bool(kinds) and all(get_origin(each) or each in (list, tuple) for each in kinds)
    return not (is_number if form.is_input or role in (INNER, SIZES) else is_many)


def _by_alias(parameter: Parameter, roles: Filled, promises: Promises) -> tuple[Role, Form] | None:
    role, form = ALIASES.get(parameter.name.lower(), (None, AS_IS))
    if role is SIZE and form is AS_IS and "dataset" in parameter.name and not _fits(parameter, role, form):
        role, form = SIZES, AS_INPUT  # a size for each source
    if role is None or not _fits(parameter, role, form):
        return None
    others = [other for other, _ in roles.values()]
    if parameter.name in promises.params:
        # These stand for the role with the user's values. Any other may mean something else to its subject.
        is_mixture = role in (SIZES, SHARES) and form.is_value and (promises.shares or SIZES in others)
        return (
            (role, form)
            if (role in (BUDGET, WORKERS) and not _is_vague(parameter.name)) or is_mixture
            else None
        )
    is_taken = any(other is role and (its is AS_RANK) == (form is AS_RANK) for other, its in roles.values())
    if _is_vague(parameter.name):
        is_taken |= role is SIZE and form is AS_IS and any(other.gives_size for other in others)
        is_taken |= role is BUDGET and ROLES["batch_size"] in others
        return (role, form) if parameter.default is REQUIRED and not is_taken else None
    if parameter.default is REQUIRED:
        return (
            None
            if is_taken and form.is_value and role not in (SIZE, WORLD_SIZE, ROLES["seed"])
            else (role, form)
        )
    # Data that is optional, or has a value already, is not the data that the sampler is about.
    is_extra = form.is_input and role is not SHARES and parameter.default is not None
    is_extra |= role in (SIZE, SIZES, INNER) and any(each.gives_size or each is INNER for each in others)
    return None if is_taken or is_extra else (role, form)


def resembled(name: str) -> tuple[Role, Form] | None:
    """The role of a name that is not listed, and is like those that are."""
    if name in NAMES or name.lower() in ALIASES:
        return None
    patterns = ((role, *each) for role in ROLES.values() for each in role.patterns.items())
    return next(((role, form) for role, each, form in patterns if re.fullmatch(each, name.lower())), None)


def _by_patterns(unfilled: list[Parameter], roles: Filled) -> Filled:
    """Two sets of indices, or two datasets, cannot both be the rows, so neither is."""
    found = {each.name: like for each in unfilled if (like := resembled(each.name)) and _fits(each, *like)}
    takers = Counter(role for role, _ in (*roles.values(), *found.values()))
    return {
        name: (role, form) for name, (role, form) in found.items() if takers[role] == 1 or role.may_repeat
    }


def _with_shares(roles: Filled, promises: Promises, learned: Learned) -> Filled:
    """Beside sizes, weights are the sources' shares. Without them, probabilities are the rows' weights."""
    keys = {role.key for role, _ in roles.values()} | read_from_dataset(learned)
    for name, (role, _) in roles.items():
        if "sizes" in keys and role is WEIGHTS and "shares" not in keys:
            roles[name] = SHARES, AS_INPUT
        elif (
            "sizes" not in keys
            and role is SHARES
            and not (re.search("source|dataset|mix", name) or resembled(name))
        ):
            roles[name] = WEIGHTS, AS_CHANCES
    return roles


def _with_ranks(roles: Filled, parameters: list[Parameter], promises: Promises, learned: Learned) -> Filled:
    ranked = {name: form for name, (role, form) in roles.items() if role is WORLD_SIZE}
    if promises.process_group:
        return {
            p.name: roles[p.name]
            for p in parameters
            if p.name in roles and (p.name not in ranked or p.default is REQUIRED)
        }
    free = [
        each.name
        for each in parameters
        if each.name not in promises.params
        and roles.get(each.name, (WORKERS,))[0] is WORKERS
        and _fits(each, WORLD_SIZE, AS_IS)
    ]
    by_pattern = {
        form: [name for name in free if each.search(name.lower())] for form, each in _PARTNERS.items()
    }
    missing = (
        [] if AS_PLACE in ranked.values() else [form for form in _PARTNERS if form not in ranked.values()]
    )
    if not missing or learned.group or learned.environment:
        return roles
    if all(by_pattern[form] for form in missing):
        return roles | {by_pattern[form][0]: (WORLD_SIZE, form) for form in missing}
    return {name: each for name, each in roles.items() if name not in ranked}
