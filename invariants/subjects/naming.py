"""Give each parameter a role, from its name and the names of the others."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sized
from inspect import Parameter
from typing import Any, get_origin

from ..errors import CannotCheck
from ..roles import ROLES
from ..roles.containers import NOT_OF_ROWS, is_of_files
from ..roles.data import AS_CHANCES, AS_ROWS, SIZE, WEIGHTS
from ..roles.datasets import ITEMS, offer
from ..roles.mixtures import SHARES, SIZES
from ..roles.options import (
    AS_PAIR,
    AS_PLACE,
    AS_RANK,
    AS_SAMPLER,
    BATCH_SIZE,
    BUDGET,
    INNER,
    SEED,
    WORKERS,
    WORLD_SIZE,
    is_bool,
)
from ..roles.role import AS_INPUT, AS_IS, Form, Role
from .learned import Learned
from .promises import Promises
from .signature import alternatives

REQUIRED = Parameter.empty
Filled = dict[str, tuple[Role, Form]]  # by parameter name
NAMES: Filled = {name: (role, form) for role in ROLES.values() for name, form in role.names.items()}
NAMES_AN_EPOCH = re.compile(
    r"((start|starting|initial|first|current|cur|resume)_)?epoch(_?(id|idx|index|number))?"
)
NAMES_A_LOCAL_RANK = re.compile(r"local_(rank|process_index)")
NAMES_A_NODE = re.compile(r"(node|machine)_(rank|id|index)")
_PLACES = {name: at for at, name in enumerate(NAMES)}
_RANK_NOUN = r"shard|replica|proc|process|node|part\w*|worker|gpu|device|host"
# The names that a rank may have beside a known world size, and a world size beside a known rank.
_PARTNERS = {
    AS_RANK: re.compile(rf"rank$|^({_RANK_NOUN})(_?(id|idx|index))?$"),
    AS_IS: re.compile(rf"world|^size$|^(n|num|total)_?({_RANK_NOUN}|rank)\w*s$|_count$"),
}


def roles_of(parameters: list[Parameter], promises: Promises, learned: Learned) -> Filled:
    """Give roles by what the survey learned, then by exact names, and then by names that look alike."""
    roles: Filled = {}
    for parameter in sorted(parameters, key=_priority):
        name = parameter.name
        if (key := learned.renamed.get(name)) and key not in ROLES:
            roles[name] = NAMES[key]
        elif key:
            roles[name] = ROLES[key], AS_INPUT if ROLES[key].gives_size and key != "n" else AS_IS
        elif name not in learned.renamed and (found := _by_name(parameter, roles, promises)):
            roles[name] = found
    settled = {*roles, *promises.params, *learned.renamed}
    required = [parameter for parameter in parameters if parameter.default is REQUIRED]
    roles |= _by_patterns([parameter for parameter in required if parameter.name not in settled], roles)
    roles = _with_ranks(_with_shares(roles, learned), parameters, promises, learned)
    if promises.inner and all(role is not INNER for role, _ in roles.values()):
        roles[_taker_of_inner(parameters, roles, promises)] = INNER, AS_SAMPLER
    return roles


def _priority(parameter: Parameter) -> tuple[bool, bool, int]:
    """Order the rivals for a role: specific names first, then required ones, then as the role lists them."""
    is_optional = parameter.default is not REQUIRED and parameter.name not in ROLES
    return _is_vague(parameter.name), is_optional, _PLACES.get(parameter.name.lower(), 0)


def _taker_of_inner(parameters: list[Parameter], roles: Filled, promises: Promises) -> str:
    """Choose where `inner=` goes when no name says so: to the dataset, or else to the first parameter."""
    free = [parameter.name for parameter in parameters if parameter.name not in promises.params]
    takers = [name for name in free if name in roles and roles[name][1] is AS_ROWS]
    takers += [name for name in free[:1] if name not in roles or _is_vague(name)]
    if not takers:
        raise CannotCheck("inner= is given, but no parameter is named sampler, batch_sampler or inner")
    return takers[0]


def read_from_dataset(learned: Learned) -> set[str]:
    """Return the keys of the roles that the subject reads from its dataset's items and attributes."""
    offers = [ITEMS.get(learned.items), *map(offer, learned.attributes or ())]
    return {key for key, _ in filter(None, offers)}


def role_of_object(name: str) -> Role | None:
    """Return the role whose place is taken by an object under `params`, such as a real dataset."""
    role, form = NAMES.get(name, (None, AS_IS))
    return None if form.is_value or _is_vague(name) or role is SIZES else role


def half_of_ranks(name: str) -> Form | None:
    """Return the form of a parameter that is named as a rank or a world size, and None for any other."""
    role, form = NAMES.get(name.lower(), (None, None))
    return form if role is WORLD_SIZE else None


def _is_vague(name: str) -> bool:
    return name.lower() in NAMES and name.lower() in NAMES[name.lower()][0].vague


def _fits(parameter: Parameter, role: Role, form: Form) -> bool:
    """Say whether the parameter's default and annotation allow it to have the role."""
    default, kinds = parameter.default, alternatives(parameter.annotation)

    def takes_only(test: Callable[[Any], bool]) -> bool:
        return bool(kinds) and all(map(test, kinds))

    if is_bool(default) and role.suits is not is_bool:
        return False
    if is_of_files(form):
        return not NOT_OF_ROWS.search(parameter.name.lower()) and int not in kinds
    if takes_only(lambda kind: kind in (str, bytes) or getattr(kind, "__name__", "") == "Path"):
        return False
    if form.is_input or role in (INNER, SIZES):
        return not (isinstance(default, int | float) or takes_only(lambda kind: kind in (int, float, bool)))
    return not (_is_collection(default) or takes_only(_is_iterable_type))


def _is_collection(value: Any) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str)


def _is_iterable_type(annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    return isinstance(kind, type) and issubclass(kind, Iterable)


def _by_name(parameter: Parameter, roles: Filled, promises: Promises) -> tuple[Role, Form] | None:
    """Return the role that lists the parameter's name, unless the roles given so far rule it out."""
    role, form = NAMES.get(parameter.name.lower(), (None, AS_IS))
    if role is SIZE and form is AS_IS and "dataset" in parameter.name and not _fits(parameter, role, form):
        role, form = SIZES, AS_INPUT  # a size for each source
    if role is None or not _fits(parameter, role, form):
        return None
    others, is_required = [other for other, _ in roles.values()], parameter.default is REQUIRED
    has_size = any(other.gives_size for other in others)
    if parameter.name in promises.params:
        takes_role = _lists_values_of_role(parameter, role, form, promises, others)
    elif _is_vague(parameter.name):
        is_taken = role in others or (role is SIZE and form is AS_IS and has_size)
        takes_role = is_required and not is_taken and not (role is BUDGET and BATCH_SIZE in others)
    elif (role, form) in roles.values():
        # Two of a kind are both filled only where they must agree.
        takes_role = is_required and (not form.is_value or role in (SIZE, WORLD_SIZE, SEED))
    else:
        # Optional data that has a value already, or further rows beside the dataset, are not what it samples.
        default = parameter.default
        has_content = isinstance(default, Sized) and len(default) > 0
        is_side_data = form.is_input and role is not SHARES and has_content
        takes_role = is_required or not (is_side_data or (role in (SIZE, SIZES) and has_size))
    return (role, form) if takes_role else None


def _lists_values_of_role(
    parameter: Parameter, role: Role, form: Form, promises: Promises, others: list[Role]
) -> bool:
    """Say whether `params` lists values of the role for it, and not of something else of the same name."""
    options = promises.params[parameter.name]
    if not form.is_value or _is_vague(parameter.name) or role in others:
        return False
    if role in (SIZES, SHARES):
        return bool(promises.shares) or SIZES in others
    values = [option for option in options if option is not None] if isinstance(options, list) else []
    return not form.is_input or all(map(_is_collection, values))


def resembled(name: str) -> tuple[Role, Form] | None:
    """Return the role that has a pattern for the name, where no role lists the name itself."""
    if name.lower() in NAMES:
        return None
    for role in ROLES.values():
        for pattern, form in role.patterns.items():
            if re.fullmatch(pattern, name.lower()):
                return role, form
    return None


def _by_patterns(unfilled: list[Parameter], roles: Filled) -> Filled:
    """Give roles by pattern. Two datasets cannot both be the rows, so neither of two rivals gets the role."""
    found = {one.name: like for one in unfilled if (like := resembled(one.name)) and _fits(one, *like)}
    if any(role.gives_size and not is_of_files(form) for role, form in (*roles.values(), *found.values())):
        # The rows come from elsewhere, so a path is for something else.
        found = {name: (role, form) for name, (role, form) in found.items() if not is_of_files(form)}
    takers = Counter(role for role, _ in (*roles.values(), *found.values()))
    return {name: like for name, like in found.items() if takers[like[0]] == 1 or like[0].may_repeat}


def _with_shares(roles: Filled, learned: Learned) -> Filled:
    """Beside sizes, take weights for the sources' shares. Without sizes, take shares for rows' weights."""
    keys = {role.key for role, _ in roles.values()} | read_from_dataset(learned)
    for name, (role, _) in roles.items():
        names_sources = re.search("source|dataset|mix", name) or resembled(name)
        if role is WEIGHTS and "sizes" in keys and "shares" not in keys:
            roles[name] = SHARES, AS_INPUT
        elif role is SHARES and "sizes" not in keys and not names_sources:
            roles[name] = WEIGHTS, AS_CHANCES
    return roles


def _with_ranks(roles: Filled, parameters: list[Parameter], promises: Promises, learned: Learned) -> Filled:
    """Find the partner of a rank or a world size that stands alone. With none, it loses its role."""
    ranked = {name: form for name, (role, form) in roles.items() if role is WORLD_SIZE}
    if promises.process_group:  # an optional rank is left for the process group to supply
        optional = {one.name for one in parameters if one.name in ranked and one.default is not REQUIRED}
        return {name: filled for name, filled in roles.items() if name not in optional}
    missing = [form for form in _PARTNERS if form not in ranked.values()]
    has_both = AS_PLACE in ranked.values() or AS_PAIR in ranked.values()
    if not missing or has_both or learned.group or learned.environment:
        return roles
    taken = {*promises.params, *(name for name, (role, _) in roles.items() if role is not WORKERS)}
    free = [one.name for one in parameters if one.name not in taken and _fits(one, WORLD_SIZE, AS_IS)]
    free.sort(
        key=lambda name: bool(NAMES_A_NODE.fullmatch(name))
    )  # beside a local rank, it stays at one node
    partners = {form: [name for name in free if _PARTNERS[form].search(name.lower())] for form in missing}
    if all(partners.values()):
        return roles | {names[0]: (WORLD_SIZE, form) for form, names in partners.items()}
    return {name: filled for name, filled in roles.items() if name not in ranked}
