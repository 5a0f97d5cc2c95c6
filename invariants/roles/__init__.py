"""Every role, in an order in which each needs only the values of those before it."""

from . import data, masks, mixtures, options
from .role import Role

_FIRST = (data.SIZE, options.CHUNK_SIZE)
_ALL = [
    each
    for module in (mixtures, data, masks, options)
    for each in vars(module).values()
    if isinstance(each, Role)
]
ROLES = {each.key: each for each in (*_FIRST, *_ALL)}
DRAWN_BY = frozenset(key for key, role in ROLES.items() if role.is_drawn_by)
SORTED_BY = frozenset(key for key, role in ROLES.items() if role.is_sorted_by)
