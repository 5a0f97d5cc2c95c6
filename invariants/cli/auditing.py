"""Auditing one subject: its survey on small cases, every rank of the real case, and the judges."""

import math
from dataclasses import dataclass, replace
from typing import Any

from ..config.settings import Settings
from ..contract.loops import audit_contract
from ..contract.runs import RunContract
from ..errors import CannotCheck
from ..judges.verdicts import Skipped
from ..loops.audit.judging import JUDGES, answers_of
from ..loops.audit.recording import Ranks
from ..loops.audit.run import for_survey, run_of, values_for
from ..loops.audit.scripts import crash_lines
from ..loops.findings import Verdicts
from ..loops.pipeline import Layout
from ..reports.assembly import report_of
from ..reports.audit_figures import figures_of
from ..reports.model import Report
from ..scenarios import needs
from ..search.messages import Examined, Finding, Stall, Survey
from ..search.parent import real_data
from ..search.parent.gate import Gate, Watch
from ..search.parent.plan import Plan
from ..search.worker.runner import Status, Verdict
from ..subjects.advice import Unfilled
from ..subjects.binding import bind
from ..subjects.targets import Target
from ..trace.model import Trace

SECONDS_IN_A_SCRIPT = 86_400  # that a script waits for a pass, where the audit had no limit
NOTABLE = 0.01  # a share of the rows, lost or repeated, that deserves a note though it is allowed


@dataclass(frozen=True)
class Audit:
    report: Report
    trace: Trace | None  # None where some rank did not reach its end
    batch_size: int | None  # in which single rows are cut


def audited(
    target: Target, texts: dict[str, str], n_epochs: int, usual: Settings, limits: Settings, watch: Watch
) -> Audit:
    """Audit one subject. The survey keeps the `usual` limits, which are made for small cases."""
    values = values_for(target.subject, texts)
    small, can_survey = for_survey(target.subject, values)
    gate = Gate([replace(target, subject=small, discovered=False)], usual)
    if isinstance(plan := gate.attempts[0], CannotCheck):
        if isinstance(plan, Unfilled):
            raise CannotCheck(f"no role fills {', '.join(plan.parameters)}; give each with --set NAME=VALUE")
        raise plan
    ids = ["completes", *(judge.id for judge in JUDGES)]
    gate.asked, gate.notes, plan.asked = (
        [invariant for invariant in gate.asked if invariant.id in ids],
        [],
        [],
    )
    if not gate.asked:
        raise CannotCheck(f"--only names none of the invariants that an audit applies: {', '.join(ids)}")
    _expect_real_data(plan, values, n_epochs, limits, {invariant.id for invariant in gate.asked})
    if can_survey or plan.may_hold_data:
        gate.run(watch if plan.may_hold_data else lambda _: None)
    if plan.examined or (plan.error and plan.reading):
        return _of_real_data(gate, plan)
    run = run_of(plan.binding if plan.survey else bind(small), target.subject, values, n_epochs)
    ranks = Ranks(run, plan.survey, limits).finished(watch)
    if ranks.failure and (listed := run.with_lists()):
        ranks = Ranks(listed, plan.survey, limits).finished(watch)
    plan.asked, trace = gate.asked, None if ranks.failure else ranks.trace()
    contract = audit_contract(run.case, trace, ranks.offers.set_epoch, bool(ranks.survey))
    _conclude(plan, ranks, trace, contract)
    report, figures = report_of(gate), figures_of(trace, run.batch_size) if trace else None
    subject = replace(report.subjects[0], figures=figures, never_varied=[], contract=contract.as_json())
    is_allowed = any(
        (result.invariant, result.status) == ("coverage", "passed") for result in subject.results
    )
    if figures and is_allowed and contract.coverage.value != "subset" and contract.repeats.value == 1:
        lost, repeated = figures["lost"], figures["repeated"]
        if max(lost, repeated) > NOTABLE * figures["rows"]:
            subject.notes.append(
                f"it loses {lost:,} rows and repeats {repeated:,}, which coverage allows as the remainders "
                'of its ranks, batches and buckets; coverage="exact" allows none'
            )
    return Audit(replace(report, subjects=[subject]), trace, run.batch_size)


def _expect_real_data(
    plan: Plan, values: dict[str, Any], n_epochs: int, limits: Settings, asked: set[str]
) -> None:
    """Prepare for items that carry no index. A user who sets `n` says that they do carry one."""
    keys = {parameter.name: parameter.key or parameter.name for parameter in plan.binding.everywhere}
    given = {keys.get(name, name): value for name, value in values.items()}
    layout = replace(Layout(seed=0), **{key: given[key] for key in vars(Layout()) if key in given})
    plan.may_hold_data &= "n" not in values
    plan.examination = replace(
        plan.examination, asked=frozenset(asked), settings=limits, own=(layout, n_epochs), set_values=given
    )


def _of_real_data(gate: Gate, plan: Plan) -> Audit:
    plan.asked, (trace, has_indices) = gate.asked, (plan.examined and plan.examined.audited) or (None, False)
    report, figures = report_of(gate), figures_of(trace, None) if trace else None
    if figures and not has_indices:
        figures["order_correlation"] = None
    return Audit(
        replace(report, subjects=[replace(report.subjects[0], figures=figures, never_varied=[])]), trace, None
    )


def _conclude(plan: Plan, ranks: Ranks, trace: Trace | None, contract: RunContract) -> None:
    """Leave the plan as a search of this one case would, so that the report is the usual one."""
    run, limits = ranks.run, ranks.settings
    unsurveyed = [] if plan.survey else ["it was not tried on small cases first, so nothing was inferred"]
    plan.binding, plan.error, plan.notes = run.case.binding, None, [*run.notes, *unsurveyed]
    plan.survey = plan.survey or Survey(plan.binding.learned, ranks.offers, False, True, True, {}, [], [], [])
    plan.settings = replace(
        limits, timeout=limits.timeout if math.isfinite(limits.timeout) else SECONDS_IN_A_SCRIPT
    )
    verdicts = _verdicts(plan, ranks, trace, contract)
    examined = Examined(ranks.offers, list(verdicts.findings.values()), verdicts.counts, verdicts.answers)
    plan.inapplicable, plan.tasks = real_data.reasons_to_skip(examined), [real_data.as_task(examined)]
    plan.answers = examined.answers


def _verdicts(plan: Plan, ranks: Ranks, trace: Trace | None, contract: RunContract) -> Verdicts:
    verdicts, facts = Verdicts(), needs.SubjectFacts(ranks.offers.protocol, plan.binding, False)
    for invariant in plan.asked:
        reasons = (need(facts) for need in invariant.needs if need is not needs.real_data)
        if reason := next(filter(None, reasons), None) if trace else "the run does not complete":
            verdicts.add(invariant.id, [Skipped(reason)])
    if trace:
        asked = {invariant.id for invariant in plan.asked} - verdicts.answers.keys()
        for name, answer in answers_of(ranks, trace, contract, asked):
            verdicts.add(name, [answer])
    else:
        verdicts.add("completes", [_of_failure(ranks)])
    return verdicts


def _of_failure(ranks: Ranks) -> Finding:
    assert ranks.failure
    rank, failure = ranks.failure
    if isinstance(failure, Verdict) and not failure.finding:
        refuses = "it refuses this configuration: " if failure.outcome is Status.REFUSED else ""
        raise CannotCheck(refuses + failure.reason)
    if isinstance(failure, Stall) and failure.trial is None:
        raise CannotCheck(f"before the sampler was built, {failure.message}")
    assert failure.finding
    lines = crash_lines(ranks.run, ranks.setup(), rank, min(ranks.n_ended[rank], ranks.run.epochs - 1))
    return replace(failure.finding, config=ranks.run.case.config, ordinary=ranks.run.case.config, lines=lines)
