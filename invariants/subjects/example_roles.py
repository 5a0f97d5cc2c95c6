"""Decide which arguments of a real call are varied by their roles, and which keep the call's values."""

import math
from typing import Any

from ..roles.data import SIZE
from ..roles.options import AS_PAIR, AS_PLACE, BATCH_SIZE, BUDGET, INNER, NUM_SAMPLES, SEED, is_bool
from ..roles.role import AS_INPUT, AS_IS, Form, Role
from ..roles.values import Kept
from .examples import Example
from .learned import Learned
from .naming import NAMES, Filled, roles_of
from .opening import VARIED_ROLES, is_number
from .promises import Promises

Filling = tuple[tuple[Role, Form] | None, list[Any] | None]  # a role, and values to try in place of its own
OF_THE_SIZE = (SIZE, INNER, NUM_SAMPLES)
AS_KEPT_SAMPLER = Form(is_value=True)
# The form of the seed for each class of generator that a call may pass.
_GENERATORS = {
    "torch.Generator": NAMES["generator"],
    "numpy.Generator": NAMES["rng"],
    "numpy.RandomState": (SEED, Form("np.random.RandomState({value})")),
    "random.Random": (SEED, Form("random.Random({value})")),
}


def named_roles(example: Example, promises: Promises, learned: Learned) -> Filled:
    """Return the roles that names suggest or the survey found. `fillings` may still leave one out."""
    # What the call passes counts as required, so that a name such as `data` or `size` has its role.
    fields = [field for _, field in example.fields if field.name not in learned.unread]
    parameters = [one.replace(default=one.empty) if one.name in example.arguments else one for one in fields]
    return roles_of(parameters, promises, learned)


def fillings(example: Example, promises: Promises, learned: Learned) -> dict[str, Filling]:
    """Decide, for each parameter of the call, its role and the values to try."""
    roles, found = named_roles(example, promises, learned), dict[str, Filling]()
    for _, parameter in example.fields:
        name, filled = parameter.name, roles.get(parameter.name)
        value = example.arguments.get(name, parameter.default)
        if name in promises.params or (promises.inner and filled and filled[0] is INNER):
            found[name] = filled, None
        elif generator := _GENERATORS.get(_class_name(value)):
            found[name] = generator, None
        elif filled and filled[0] is SEED and type(value) is int:
            found[name] = (SEED, AS_IS), learned.options.get(name)  # also under a name such as `rng`
        elif filled and _is_varied(name, value, *filled, example, learned):
            sizes = _batch_sizes(name, value, example) if filled[0] is BATCH_SIZE else None
            found[name] = filled, learned.options.get(name, sizes)
        elif name not in example.arguments:
            found[name] = (filled if filled and filled[0] is BUDGET else None), None
        else:
            is_confirmed = name in learned.renamed or (filled and filled[0] is BUDGET and is_number(value))
            found[name] = filled if is_confirmed else None, learned.options.get(name, _options(name, value))
    return found


def kept_form(value: Any) -> Form:
    """Treat a plain list or array as an input that must not change. Other objects may keep a cache."""
    if any(base.__name__ == "Sampler" for base in type(value).__mro__):
        return AS_KEPT_SAMPLER
    return AS_INPUT if type(value) is list or type(value).__name__ in ("ndarray", "Tensor") else AS_IS


def _class_name(value: Any) -> str:
    return f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"


def _is_varied(name: str, value: Any, role: Role, form: Form, example: Example, learned: Learned) -> bool:
    if role in OF_THE_SIZE:
        return learned.varies_size and name in example.arguments and value is not None
    if role is BATCH_SIZE:
        return type(value) is int and value > 0
    if role.suits is is_bool:
        return is_bool(value)
    return role in VARIED_ROLES and (value is None or type(value) is int or form in (AS_PLACE, AS_PAIR))


def _options(name: str, value: Any) -> list[Any]:
    return [value, not value] if is_bool(value) else [value if is_number(value) else Kept(name)]


def _batch_sizes(name: str, size: int, example: Example) -> list[int]:
    """List the call's batch size and a few others.

    They stay multiples of each count of the call that divides it, such as the rows of each class.
    """
    varied = {key for key in example.arguments if NAMES.get(key, (None,))[0] in VARIED_ROLES} | {name}
    counts = [value for key, value in example.arguments.items() if type(value) is int and key not in varied]
    unit = math.lcm(*(count for count in counts if count > 0 and size % count == 0))
    # The call's data is known to fill a batch of its own size, so a larger one comes last.
    smaller = [unit * k for k in (size // unit - 1, 2, 3, 7) if 1 < unit * k < size]
    return list(dict.fromkeys([size, *smaller, *([] if len(set(smaller)) > 1 else [size + unit])]))
