"""Say what is too large for a search, which builds a sampler thousands of times."""

from ..errors import CannotCheck
from ..roles.values import is_long
from ..subjects.binding import Binding

MOST_VALUES = 20_000


def refuse_real_data(binding: Binding) -> None:
    for parameter in binding.everywhere:
        is_of_rows = parameter.role and parameter.role.gives_size and isinstance(parameter.options, list)
        for value in parameter.options if is_of_rows else ():
            if is_long(value, MOST_VALUES):
                raise CannotCheck(
                    f"params[{parameter.name!r}] holds {len(value):,} values, and a search can afford "
                    f"{MOST_VALUES:,}. Leave it out of params=, so that it is varied, and try the real data "
                    f"with: samplercheck audit TARGET --set {parameter.name}=@FILE"
                )
