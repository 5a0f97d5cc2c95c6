"""What a subject was observed to promise, as keywords of `subject`, so that it cannot change unnoticed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ..cases.case import Case
from ..config.settings import Settings
from ..contract.settling import contract_of
from ..contract.terms import Contract
from ..search.parent.gate import Gate
from ..subjects.observed import Kind
from ..subjects.targets import Target

N_CASES = 300


def _coverage(contract: Contract) -> str | None:
    """A pass that is exact where sizes divide may still fill its last batch. "any" would guard nothing."""
    term = contract.coverage
    return "padded" if term.source == "observed" and term.value in ("exact", "padded") else None


def _observed(name: str, wanted: Any) -> Callable[[Contract], Any]:
    return lambda contract: (
        wanted if (term := getattr(contract, name)).source == "observed" and term.value == wanted else None
    )


_TERMS = {
    "coverage": _coverage,
    "equal_steps": _observed("equal_steps", True),
    "length": _observed("length", "endless"),
    "cursor": _observed("cursor", True),
}


def observed_declarations(target: Target, settings: Settings) -> list[str]:
    """Nothing where the subject cannot be built yet."""
    gate = Gate([target], replace(settings, only=None))
    for plan in gate.plans:
        plan.asked = []
    for plan in gate.run().plans:
        if plan.survey:
            space = plan.survey.space(plan.binding, settings.seed)
            return list(_declarations(list(filter(None, map(space.case, plan.survey.grid[:N_CASES])))))
    return []


def _declarations(cases: list[Case]) -> Iterator[str]:
    if not cases:
        return
    binding = cases[0].binding
    for name, read in _TERMS.items():
        values = [read(contract_of(case)) for case in cases]
        applies = any(values) and (name != "equal_steps" or "world_size" in binding.roles)
        if applies and (text := _written(cases, values)):
            yield f"{name}={text}".replace("'", '"')
    counts = [each for each in binding.influential if binding.kind_of(each) is Kind.REPEATS]
    if counts and not any(binding.observed.effects[each.name].requires for each in counts):
        yield f"repeats=lambda case: {' * '.join(f'case.{each.key or each.name}' for each in counts)}"


def _written(cases: list[Case], values: list[Any]) -> str:
    """One value, or a function of the switch that decides where it holds. None leaves a case to the gate."""
    value = next(filter(None, values))
    if all(values):
        return repr(value)
    conditions = [f"{negation}case.{key}" for key in ("shuffle", "drop_last") for negation in ("", "not ")]
    for condition in (*conditions, "case.world_size == 1", "case.world_size == 1 and not case.drop_last"):
        holds = [bool(eval(condition, {"case": case})) for case in cases]
        if any(holds) and all(each for each, is_due in zip(values, holds, strict=True) if is_due):
            return f"lambda case: {value!r} if {condition} else None"
    return ""
