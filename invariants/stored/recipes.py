"""Fit a stored case to its subject as that is now, and to what the gate varies now."""

from dataclasses import replace
from typing import Any

from ..cases.case import Case, Config
from ..cases.space import Recipe, Space, is_assumed
from ..roles import ROLES
from ..roles.values import Choice, source
from ..subjects.naming import REQUIRED


class Misfit(Exception):
    def __init__(self, reason: str, is_of_promises: bool = False) -> None:
        """With `is_of_promises`, another declaration of the same class could take the case."""
        super().__init__(reason)
        self.is_of_promises = is_of_promises


def recipe_for(config: Config, space: Space) -> Recipe:
    """Fit a stored case to the subject, or raise Misfit. A newly varied parameter stays at its default."""
    given = _under_present_keys(config.given, space)
    for key in space.axes:
        if key not in given and not _is_optional(key, space) and (key != "n" or space.sized):
            raise Misfit(f"it has no value for {key}")
    for key, value in given.items():
        if isinstance(value, Choice):
            options = space.binding.fixed_options.get(value.key)
            if not isinstance(options, list) or not 0 <= value.index < len(options):
                raise Misfit(f"params no longer lists option {value.index} of {key}", is_of_promises=True)
        elif key in space.free and not space.free[key].suits(value, given.get("n")):
            raise Misfit(f"its value for {key} does not suit that role", is_of_promises=True)
    if not is_assumed(Case(config := replace(config, given=given), space.binding)):
        raise Misfit("assume= rules it out", is_of_promises=True)
    recipe = space.recipe_of(config)
    # These are no parameters: the gate sets them up around the subject, as it does workers.
    for key in space.axes.keys() - given.keys() - space.binding.by_key.keys() - {"n"}:
        recipe[key] = space.axes[key][0] if ROLES[key].plain is None else ROLES[key].plain
    case = space.case(recipe)
    if case is None or (space.sized and case.n != given["n"]):
        raise Misfit("its values no longer go together", is_of_promises=True)
    return recipe


def _under_present_keys(given: dict[str, Any], space: Space) -> dict[str, Any]:
    """Give the values under today's keys. A later release may see another role in a parameter."""
    parameters = {parameter.name: parameter for parameter in space.binding.everywhere}
    present = {}
    for key, value in given.items():
        parameter = parameters.get(key)
        new = key if key in space.axes else parameter.key if parameter else space.binding.keys.get(key)
        if new == key and key in space.axes:
            present[key] = value
        elif new in space.axes and new not in given:
            present[new] = value
        elif not parameter:
            raise Misfit(f"the subject no longer takes {key}")
        elif source(value) != source(parameter.default):
            raise Misfit(f"{key} is no longer varied", is_of_promises=True)
    return present


def _is_optional(key: str, space: Space) -> bool:
    takers = space.binding.by_key.get(key, ())
    return key != "n" and all(taker.default is not REQUIRED for taker in takers)
