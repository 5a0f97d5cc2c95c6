"""Write what a subject was seen to do as keywords of `subject()`, for the test that `init` writes."""

from collections.abc import Iterator
from typing import Any

from ..cases.case import Case
from ..config.settings import Settings
from ..contract.settling import contract_of
from ..errors import CannotCheck
from ..loops.examination import Examination
from ..search.parent.gate import first_look
from ..subjects.binding import bind
from ..subjects.observed import Kind
from ..subjects.targets import Target

N_CASES = 300  # a term is declared only if it holds on this many cases of the grid


# By term, the observed values that are worth declaring, each with what is declared for it. A partition is
# declared "padded", since it may still fill its last batch, and "any" would guard nothing.
_DECLARED: dict[str, dict[Any, Any]] = {
    "coverage": {"exact": "padded", "padded": "padded"},
    "equal_steps": {True: True},
    "length": {"endless": "endless"},
    "cursor": {True: True},
}


def observed_declarations(target: Target, settings: Settings) -> list[str]:
    """Survey the subject, and return keywords as source. There are none if it cannot be built."""
    try:
        plan = first_look(Examination(bind(target.subject), frozenset(), settings), settings)
    except CannotCheck:
        return []
    if not plan.survey:
        return []
    space = plan.survey.space(plan.binding, settings.seed)
    return list(_declarations(list(filter(None, map(space.case, plan.survey.grid[:N_CASES])))))


def _declarations(cases: list[Case]) -> Iterator[str]:
    if not cases:
        return
    binding = cases[0].binding
    for name, declared in _DECLARED.items():
        terms = (getattr(contract_of(case), name) for case in cases)
        values = [declared.get(term.value) if term.source == "observed" else None for term in terms]
        applies = any(values) and (name != "equal_steps" or "world_size" in binding.roles)
        if applies and (text := _written(cases, values)):
            yield f"{name}={text}".replace("'", '"')
    counts = [parameter for parameter in binding.influential if binding.kind_of(parameter) is Kind.REPEATS]
    if counts and not any(binding.observed.effects[count.name].requires for count in counts):
        yield f"repeats=lambda case: {' * '.join(f'case.{count.key or count.name}' for count in counts)}"


def _written(cases: list[Case], values: list[Any]) -> str:
    """Write the value as source, or as a function of the switch that decides where it holds.

    Where that function returns None, the gate infers the term as usual. With no such switch, this returns "".
    """
    value = next(filter(None, values))
    if all(values):
        return repr(value)
    conditions = [f"{negation}case.{key}" for key in ("shuffle", "drop_last") for negation in ("", "not ")]
    for condition in (*conditions, "case.world_size == 1", "case.world_size == 1 and not case.drop_last"):
        holds = [bool(eval(condition, {"case": case})) for case in cases]
        if any(holds) and all(observed for observed, is_due in zip(values, holds, strict=True) if is_due):
            return f"lambda case: {value!r} if {condition} else None"
    return ""
