"""Find the narrowest declaration that would allow a finding, for its line `if intended`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...cases.case import Case
from ...cases.space import Recipe, Space
from ...probe.probe import Probe
from ...probe.record import OUT_OF_TIME
from ...runtime.passes import is_flat, rows_of
from ...scenarios.registry import INVARIANTS, Invariant
from ...scenarios.switches import NO_SHUFFLE
from ...subjects.binding import Binding
from ..messages import Finding, is_avoided
from .runner import Runner, Status

CASES_FOR_A_DECLARATION = 120  # of the grid, on which it must hold before it is suggested
# The usual ways to say that an edge is not meant to work, the narrowest first.
_ASSUMPTIONS = {
    "case.n > 1": {"n"},
    "case.n >= case.world_size": {"world_size"},
    "case.n >= case.batch_size": {"batch_size"},
    "case.n >= case.batch_size * case.world_size": {"batch_size", "world_size"},
}


def declaration_for(
    finding: Finding, recipe: Recipe, runner: Runner, space: Space, grid: list[Recipe], avoided: set[Any]
) -> str:
    """Give the first declaration under which the invariant holds, on this case and on many others."""
    invariant, setup, binding = INVARIANTS[finding.invariant], runner.setup, space.binding
    if invariant.id == "epochs" and binding.learned.epoch_method:
        return f'next_epoch="{binding.learned.epoch_method}"'
    is_told_no_epoch = setup.offers and not setup.offers.set_epoch
    if invariant.id == "epochs" and is_told_no_epoch and binding.observed.goes_round:
        return 'known={"epochs": "one pass is the whole run"}'
    if invariant.id == "switches" and finding.signature == NO_SHUFFLE:
        return f'params={{"{binding.own_parameters("shuffle")[0].path}": [False]}}'
    recipes, is_of_one_pass = [recipe], invariant.search.shared and not setup.real_ranks
    if is_of_one_pass:
        recipes += [space.recipe_of(finding.ordinary)] if finding.ordinary else []
        recipes += [recipe | {"n": n, "world_size": 8} for n in (2, 3, 5) if "world_size" in space.free]
        recipes += grid[:CASES_FOR_A_DECLARATION]
    for text, promises in _declarations(finding, binding, is_of_one_pass):
        declared = space.of(binding.promising(**promises))
        if "assume" in promises and declared.case(recipe):
            continue
        if "windows" in promises and not _has_overlapping_windows(finding, runner, space):
            continue
        apart = replace(setup, binding=declared.binding, cut_short=set(), questions={})
        judging = Runner(apart, runner.settings, runner.applicable)
        unflipped = {key: usual for key, (usual,) in promises.get("params", {}).items()}
        if unflipped and not _holds(judging, invariant, declared, recipe | unflipped):
            continue  # it would only be skipped
        cases = ((other, own) for tried in recipes if (other := declared.case(own := tried | unflipped)))
        verdicts = (judging.verdict(invariant, *pair) for pair in cases if not is_avoided(pair[0], avoided))
        if promises == {"length": "estimate"} or not any(
            verdict.outcome is Status.FAILED or verdict.reason == OUT_OF_TIME for verdict in verdicts
        ):
            return text
    return ""


def _holds(runner: Runner, invariant: Invariant, space: Space, recipe: Recipe) -> bool:
    case = space.case(recipe)
    return case is not None and runner.verdict(invariant, case, recipe).outcome is Status.HELD


def _declarations(
    finding: Finding, binding: Binding, is_of_one_pass: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each declaration that is worth trying, as text and as promises, the narrowest first."""
    is_own_edge = finding.severity == "edge" and finding.found_by == finding.invariant
    if is_own_edge and is_of_one_pass and not binding.promises.assume:
        for condition, roles in _ASSUMPTIONS.items():
            if roles - {"n"} <= binding.roles:
                yield f"assume=lambda case: {condition}", {"assume": eval(f"lambda case: {condition}")}
    for promises in (*INVARIANTS[finding.invariant].permits, *[{"strict": False}] * binding.promises.strict):
        yield ", ".join(f"{key}={value!r}".replace("'", '"') for key, value in promises.items()), promises
    # A switch with no role may be for the class's own use, so that no caller is meant to flip it.
    case = Case(finding.config, binding)
    for switch in binding.parameters:
        if not switch.role and switch.source != "params" and switch.is_flipped(case.value_of(switch)):
            usual = switch.options[:1]
            yield f'params={{"{switch.path}": {usual}}}', {"params": {switch.key: usual}}


def _has_overlapping_windows(finding: Finding, runner: Runner, space: Space) -> bool:
    """Say whether batches share rows. Without that, a lost tail would pass for windows."""
    config, overlaps = finding.ordinary or finding.config, list[bool]()

    def look(probe: Probe) -> None:
        steps = probe.build().full_pass().value
        overlaps.append(not is_flat(steps) and len(set(rows_of(steps))) < len(rows_of(steps)))

    case, recipe = Case(config, space.binding), space.recipe_of(config)
    for tried in (case, *_with_other_options(case)):
        runner.attempt(replace(INVARIANTS["completes"], function=look), tried, recipe)
    return any(overlaps)


def _with_other_options(case: Case) -> Iterator[Case]:
    """Give the case with each other value of one parameter that has no role."""
    for key, options in case.binding.fixed_options.items():
        if isinstance(options, list) and key not in case.binding.roles:
            yield from (case.but(**{key: value}) for value in options if type(value) is int)
