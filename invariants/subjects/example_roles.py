"""Which parameters of an example are varied by their roles, and which keep the call's own values."""

import math
from typing import Any

from ..roles.data import SIZE
from ..roles.options import AS_PLACE, BATCH_SIZE, BUDGET, INNER, NUM_SAMPLES, SEED, is_bool
from ..roles.role import AS_INPUT, AS_IS, Form, Role
from ..roles.values import Kept
from .examples import VARIED_ROLES, Example, is_number
from .learned import Learned
from .naming import NAMES, Filled, roles_of
from .promises import Promises

Filling = tuple[tuple[Role, Form] | None, list[Any] | None]  # its role, and the values in place of the role's
OF_THE_SIZE = (SIZE, INNER, NUM_SAMPLES)
# By the name of a generator's class.
_GENERATORS = {
    "torch.Generator": NAMES["generator"],
    "numpy.Generator": NAMES["rng"],
    "numpy.RandomState": (SEED, Form("np.random.RandomState({value})")),
    "random.Random": (SEED, Form("random.Random({value})")),
}


def named_roles(example: Example, promises: Promises, learned: Learned) -> Filled:
    """The roles that the names suggest, and that the survey has found. Each may still be withheld."""
    # What the call passes counts as required, so that a name such as `data` or `size` has its role.
    parameters = [
        one.replace(default=one.empty) if one.name in example.arguments else one for _, one in example.fields
    ]
    return roles_of(parameters, promises, learned)


def fillings(example: Example, promises: Promises, learned: Learned) -> dict[str, Filling]:
    roles, found = named_roles(example, promises, learned), dict[str, Filling]()
    for _, parameter in example.fields:
        name, filled = parameter.name, roles.get(parameter.name)
        value = example.arguments.get(name, parameter.default)
        if name in promises.params or (promises.inner and filled and filled[0] is INNER):
            found[name] = filled, None
        elif generator := _GENERATORS.get(_class_name(value)):
            found[name] = generator, None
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
    """A plain list or array must come back as it was given. Other objects may keep a cache or a count."""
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
    return role in VARIED_ROLES and (value is None or type(value) is int or form is AS_PLACE)


def _options(name: str, value: Any) -> list[Any]:
    return [value, not value] if is_bool(value) else [value if is_number(value) else Kept(name)]


def _batch_sizes(name: str, size: int, example: Example) -> list[int]:
    """The call's own, and others that keep any count which divides it, such as the rows of each class."""
    ranks = {key for key in example.arguments if NAMES.get(key, (None,))[0] in VARIED_ROLES} | {name}
    counts = [value for key, value in example.arguments.items() if type(value) is int and key not in ranks]
    unit = math.lcm(*(count for count in counts if count > 0 and size % count == 0))
    # The call's data is known to fill a batch of its own size, so a larger one comes last.
    smaller = [unit * k for k in (size // unit - 1, 2, 3, 7) if 1 < unit * k < size]
    return list(dict.fromkeys([size, *smaller, *([] if len(set(smaller)) > 1 else [size + unit])]))
