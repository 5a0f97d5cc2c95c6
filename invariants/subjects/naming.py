"""Which role a parameter has, by its name and those of the others."""

import re
from collections import Counter
from collections.abc import Iterable, Sized
from inspect import Parameter
from typing import get_origin

from ..errors import CannotCheck
from ..roles import ROLES
from ..roles.containers import NOT_OF_ROWS, is_of_files
from ..roles.data import AS_CHANCES, AS_ROWS, SIZE, WEIGHTS
from ..roles.datasets import ITEMS, offer
from ..roles.mixtures import SHARES, SIZES
from ..roles.options import AS_PLACE, AS_RANK, AS_SAMPLER, BUDGET, INNER, SEED, WORKERS, WORLD_SIZE, is_bool
from ..roles.role import AS_INPUT, AS_IS, Form, Role
from .learned import Learned
from .promises import Promises
from .signature import alternatives

REQUIRED = Parameter.empty
Filled = dict[str, tuple[Role, Form]]
NAMES: Filled = {name: (role, form) for role in ROLES.values() for name, form in role.names.items()}
_PLACES = {name: at for at, name in enumerate(NAMES)}
_RANK_NOUN = r"shard|replica|proc|process|node|part\w*|worker|gpu|device|host"
# What may be the other half of a rank or a world size that stands alone.
_PARTNERS = {
    AS_RANK: re.compile(rf"rank$|^({_RANK_NOUN})(_?(id|idx|index))?$"),
    AS_IS: re.compile(rf"world|^size$|^(n|num|total)_?({_RANK_NOUN}|rank)\w*s$|_count$"),
}


def roles_of(parameters: list[Parameter], promises: Promises, learned: Learned) -> Filled:
    roles: Filled = {}
    for each in sorted(
        parameters,
        key=lambda each: (
            _is_vague(each.name),
            each.default is not REQUIRED and each.name not in ROLES,
            _PLACES.get(each.name.lower(), 0),
        ),
    ):
        if (key := learned.renamed.get(each.name)) and key not in ROLES:
            roles[each.name] = NAMES[key]
        elif key:
            roles[each.name] = ROLES[key], AS_INPUT if ROLES[key].gives_size and key != "n" else AS_IS
        elif each.name not in learned.renamed and (found := _by_name(each, roles, promises)):
            roles[each.name] = found
    required = [each for each in parameters if each.default is REQUIRED]
    roles |= _by_patterns(
        [p for p in required if p.name not in {*roles, *promises.params, *learned.renamed}], roles
    )
    roles = _with_ranks(_with_shares(roles, promises, learned), parameters, promises, learned)
    if promises.inner and all(role is not INNER for role, _ in roles.values()):
        free = [each.name for each in parameters if each.name not in promises.params]
        takers = [name for name in free if name in roles and roles[name][1] is AS_ROWS]
        takers += [name for name in free[:1] if name not in roles or _is_vague(name)]
        if not takers:
            raise CannotCheck("inner= is given, but no parameter is named sampler, batch_sampler or inner")
        roles[takers[0]] = INNER, AS_SAMPLER
    return roles


def read_from_dataset(learned: Learned) -> set[str]:
    offers = [ITEMS.get(learned.items), *map(offer, learned.attributes or ())]
    return {each[0] for each in offers if each}


def role_of_object(name: str) -> Role | None:
    """What an object under `params`, such as a real dataset, stands in for."""
    role, form = NAMES.get(name, (None, AS_IS))
    return None if form.is_value or _is_vague(name) or role is SIZES else role


def half_of_ranks(name: str) -> Form | None:
    role, form = NAMES.get(name.lower(), (None, None))
    return form if role is WORLD_SIZE else None


def _is_vague(name: str) -> bool:
    return name.lower() in NAMES and name.lower() in NAMES[name.lower()][0].vague


def _fits(parameter: Parameter, role: Role, form: Form) -> bool:
    """Unless its default or its annotation shows that it is something else."""
    default, kinds = parameter.default, alternatives(parameter.annotation)
    if is_bool(default) and role.suits is not is_bool:
        return False
    if is_of_files(form):
        return not NOT_OF_ROWS.search(parameter.name.lower()) and int not in kinds
    if kinds and all(each in (str, bytes) or getattr(each, "__name__", "") == "Path" for each in kinds):
        return False
    if form.is_input or role in (INNER, SIZES):
        return not (
            isinstance(default, int | float) or (kinds and all(each in (int, float, bool) for each in kinds))
        )
    is_many = isinstance(default, Sized) and not isinstance(default, str)
    containers = [get_origin(each) or each for each in kinds]
    return not (
        is_many
        or (kinds and all(isinstance(each, type) and issubclass(each, Iterable) for each in containers))
    )


def _by_name(parameter: Parameter, roles: Filled, promises: Promises) -> tuple[Role, Form] | None:
    role, form = NAMES.get(parameter.name.lower(), (None, AS_IS))
    if role is SIZE and form is AS_IS and "dataset" in parameter.name and not _fits(parameter, role, form):
        role, form = SIZES, AS_INPUT  # a size for each source
    if role is None or not _fits(parameter, role, form):
        return None
    others, is_required = [other for other, _ in roles.values()], parameter.default is REQUIRED
    if parameter.name in promises.params:
        return (role, form) if _are_its_values(parameter, role, form, promises, others) else None
    if _is_vague(parameter.name):
        is_taken = role in others or (
            role is SIZE and form is AS_IS and any(each.gives_size for each in others)
        )
        is_taken |= role is BUDGET and ROLES["batch_size"] in others
        return (role, form) if is_required and not is_taken else None
    if (role, form) in roles.values():
        # Two of a kind are both filled only where they must agree.
        return (
            (role, form) if is_required and (not form.is_value or role in (SIZE, WORLD_SIZE, SEED)) else None
        )
    # Data that has a value already, or further rows beside the dataset, are not what the sampler is about.
    has_data = (
        form.is_input
        and role is not SHARES
        and isinstance(parameter.default, Sized)
        and len(parameter.default)
    )
    is_beside = role in (SIZE, SIZES) and any(each.gives_size for each in others)
    return None if not is_required and (has_data or is_beside) else (role, form)


def _are_its_values(
    parameter: Parameter, role: Role, form: Form, promises: Promises, others: list[Role]
) -> bool:
    """Whether what `params` lists for it are values of the role, and not of something of the same name."""
    options = promises.params[parameter.name]
    if not form.is_value or _is_vague(parameter.name) or role in others:
        return False
    if role in (SIZES, SHARES):
        return bool(promises.shares) or SIZES in others
    values = [each for each in options if each is not None] if isinstance(options, list) else []
    return all(
        isinstance(each, Sized) and not isinstance(each, str) if form.is_input else True for each in values
    )


def resembled(name: str) -> tuple[Role, Form] | None:
    """The role of a name that is not listed, and is like those that are."""
    if name.lower() in NAMES:
        return None
    patterns = ((role, *each) for role in ROLES.values() for each in role.patterns.items())
    return next(((role, form) for role, each, form in patterns if re.fullmatch(each, name.lower())), None)


def _by_patterns(unfilled: list[Parameter], roles: Filled) -> Filled:
    """Two sets of indices, or two datasets, cannot both be the rows, so neither is."""
    found = {each.name: like for each in unfilled if (like := resembled(each.name)) and _fits(each, *like)}
    if any(role.gives_size and not is_of_files(form) for role, form in (*roles.values(), *found.values())):
        found = {
            name: each for name, each in found.items() if not is_of_files(each[1])
        }  # they would disagree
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
