"""A role is a kind of parameter that the gate knows how to vary, such as a batch size or labels."""

from . import data, masks, mixtures, options
from .role import Role

# A role's value may depend on those of the roles before it, so these two lead.
_FIRST = (data.SIZE, options.CHUNK_SIZE)
_ALL = [
    value
    for module in (mixtures, data, masks, options)
    for value in vars(module).values()
    if isinstance(value, Role)
]
ROLES = {role.key: role for role in (*_FIRST, *_ALL)}
DRAWN_BY = frozenset(key for key, role in ROLES.items() if role.is_drawn_by)
SORTED_BY = frozenset(key for key, role in ROLES.items() if role.is_sorted_by)
