"""Assembling the report from what the workers sent."""

import reprlib
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..cases.case import Case
from ..errors import CannotCheck
from ..judges.verdicts import Skipped
from ..judges.wording import plural
from ..probe.collectives import NEEDS_REAL_RANKS
from ..redaction import redacted
from ..roles.options import AS_RANK
from ..roles.values import Choice, Kept, Loaded, Pickled, is_showable, source, to_json
from ..scenarios import needs
from ..scenarios.registry import INVARIANTS, Invariant
from ..scenarios.shuffling import ROOM
from ..search.messages import Finding, Tally, Unfinished
from ..search.parent.gate import Gate
from ..search.parent.plan import Plan
from ..subjects.binding import Binding
from ..subjects.naming import REQUIRED, half_of_ranks, resembled
from ..subjects.parameters import Bound
from .annotations import source_of
from .answers import InSubject, insisted_on, with_answer
from .model import Report
from .reproducer import script
from .results import Fault, Result, SubjectReport

LONGEST_VALUE = 200  # characters of one value in a case's line
_BRIEF = reprlib.Repr()
_BRIEF.maxother = 80


def report_of(gate: Gate, fuzzing: bool = False, partial: bool = False) -> Report:
    subjects, notes = [], list(gate.notes)
    for target, known, attempt in zip(gate.targets, gate.known, gate.attempts, strict=True):
        error = attempt if isinstance(attempt, CannotCheck) else attempt.error
        if target.discovered and (isinstance(error, Unfinished) or (target.is_optional and error)):
            notes.append(f"{target.name} was left out: {error}")
        elif isinstance(attempt, CannotCheck):
            rows = [
                Result(invariant.id, "skipped", message="the subject could not be checked")
                for invariant in gate.asked
            ]
            subjects.append(SubjectReport(target.name, rows, error=str(attempt)))
        else:
            subject = _subject_report(target.name, attempt, known, fuzzing)
            subjects.append(_cut_short(subject, attempt) if partial else subject)
    checked = {target.name for target in gate.targets}
    if left_out := dict.fromkeys(
        name for target in gate.targets for name in target.left_out if name not in checked
    ):
        notes.append(f"left out, since their file has subjects and they are none: {', '.join(left_out)}")
    settings, seconds = gate.settings, time.monotonic() - gate.began
    return Report(subjects, settings.seed, seconds, notes, settings.fail_on, partial, fuzzing)


def _cut_short(subject: SubjectReport, plan: Plan) -> SubjectReport:
    """Give the true reason for skipping what the interrupt kept from its end."""
    unfinished = {name for task in plan.tasks if not task.finished for name in task.ids}
    settled = {name for task in plan.tasks for name in task.ids} - unfinished | plan.inapplicable.keys()
    results = [
        replace(result, message=f"the check was interrupted after {plural(result.cases, 'case')}")
        if result.status == "skipped" and result.invariant not in settled and not plan.error
        else result
        for result in subject.results
    ]
    return replace(subject, results=results)


def _subject_report(name: str, plan: Plan, known: dict[str, str], fuzzing: bool) -> SubjectReport:
    findings = plan.distinct_findings
    asked = {invariant.id for invariant in plan.asked} | {finding.invariant for finding in findings}
    results = [
        _result(
            name,
            plan,
            invariant,
            [f for f in findings if f.invariant == invariant.id],
            known.get(invariant.id),
            fuzzing,
        )
        for invariant in INVARIANTS.values()
        if invariant.id in asked
    ]
    results = _with_causes(results, findings)
    notes = {note for task in plan.tasks for note in task.counts.notes}
    real = {name for task in plan.tasks if task.real_ranks for name in task.ids}
    tallied = (pair for task in plan.tasks for pair in task.counts.tallies.items())
    if alone := {name for name, tally in tallied if tally.cases and NEEDS_REAL_RANKS in tally.skipped} - real:
        notes.add(f"it calls a collective, so these were judged on one rank: {', '.join(sorted(alone))}")
    if cut_short := {name for task in plan.tasks for name in task.counts.cut_short}:
        names = ", ".join(name for name in INVARIANTS if name in cut_short)
        notes.add(f"for lack of time, these ran on fewer cases: {names}")
    skips = {result.invariant: result.message for result in results if result.status == "skipped"}
    if "seed" in plan.binding.roles and skips.get("seed-matters") == needs.NO_SHUFFLE:
        notes.add("it takes a seed, which never changes what it yields; if it should shuffle, it does not")
    if "balanc" in name.rpartition(":")[2].lower() and _leaves_shares_open(plan):
        notes.add(
            'the share of each class was not judged; if they should be equal, declare shares="balanced"'
        )
    tallies = [tally for task in plan.tasks for tally in list(task.counts.tallies.values())[:1]]
    return SubjectReport(
        name,
        results,
        protocol=plan.survey.offers.protocol.name if plan.survey else None,
        bound=_bound(plan.binding),
        never_varied=plan.binding.never_varied,
        notes=[*sorted(notes), *plan.notes],
        error=str(plan.error) if plan.error else plan.unjudged or _nothing_seen(results),
        inferred=_inferred(plan.binding),
        refusals=dict(sum((tally.refused for tally in tallies), Counter[str]()).most_common()),
        contract=plan.survey.contract if plan.survey else {},
        source=source_of(plan.binding.subject) if findings else None,
    )


def _nothing_seen(results: list[Result]) -> str | None:
    """Give an error where its passes ran, and no invariant that applies to them could see their rows."""
    unseen = [f"{result.invariant}: {result.message}" for result in results if result.is_blind]
    has_only_run = all(
        result.status == "skipped" or (result.invariant, result.status) == ("completes", "passed")
        for result in results
    )
    return f"it runs, but nothing else could be judged ({unseen[0]})" if unseen and has_only_run else None


def _with_causes(results: list[Result], findings: list[Finding]) -> list[Result]:
    """Put findings with one cause under the one that leads. A waived or milder one cannot lead."""
    failed = {result.invariant: result.severity for result in results if result.status == "failed"}
    leads: dict[tuple[str, str], str] = {}
    for finding in findings:
        causes = (
            name
            for name in finding.follows
            if {name, finding.invariant} <= failed.keys() and failed[name] in ("fault", finding.severity)
        )
        if cause := next(causes, None):
            leads[finding.invariant, finding.message] = cause
    of_first = {result.invariant: leads.get((result.invariant, result.message)) for result in results}

    def lead_of(invariant: str, fault: Fault) -> str | None:
        lead = leads.get((invariant, fault.message))
        while lead and of_first[lead]:
            lead = of_first[lead]
        return lead

    led = [
        (result.invariant, one, lead_of(result.invariant, one)) for result in results for one in result.faults
    ]

    def faults_of(result: Result) -> list[Fault]:
        also = tuple(f"{name}: {fault.message}" for name, fault, lead in led if lead == result.invariant)
        faults = [replace(fault, caused_by=lead) for name, fault, lead in led if name == result.invariant]
        return [*(replace(fault, also=also) for fault in faults[:1]), *faults[1:]]

    return [replace(result, faults=faults_of(result)) for result in results]


def _leaves_shares_open(plan: Plan) -> bool:
    is_drawn = "labels" in plan.binding.roles and not plan.binding.observed.is_partition
    return is_drawn and "distribution" in plan.inapplicable and INVARIANTS["distribution"] in plan.asked


def _result(
    name: str,
    plan: Plan,
    invariant: Invariant,
    findings: list[Finding],
    known: str | None,
    fuzzing: bool,
) -> Result:
    tasks = [task for task in plan.tasks if invariant in task.group]
    tally = sum((task.counts.tallies.get(invariant.id, Tally()) for task in tasks), Tally())
    worst_first = sorted(
        findings,
        key=lambda finding: (
            finding.severity != "fault",
            finding.is_minor and finding.share < 1,
            -finding.share,
        ),
    )
    faults = [_fault(name, plan, finding) for finding in worst_first]
    if faults:
        status, message = "known" if known else "failed", faults[0].message
    elif reason := _reason_to_skip(plan, invariant, tally, fuzzing or all(task.finished for task in tasks)):
        status, message = "skipped", reason
    else:
        status, message = "passed", ""
    cases = max(tally.cases, len(faults))
    counts = cases, tally.refused.total(), tally.skipped.total()
    result = Result(
        invariant.id, status, *counts, message, faults, known, invariant.why, invariant.fix, tally.seconds
    )
    answer = plan.answers.get(invariant.id)
    if faults or (status == "skipped") != isinstance(answer, Skipped):
        return result
    result = with_answer(result, answer, InSubject())
    return insisted_on(result, "--only") if result.is_blind and plan.settings.only else result


def _reason_to_skip(plan: Plan, invariant: Invariant, tally: Tally, finished: bool) -> str | None:
    if reason := plan.inapplicable.get(invariant.id):
        return reason
    if plan.error:
        return "the subject could not be checked"
    if not plan.survey or not finished:
        return "too many of its cases already fail completes" if plan.findings else "the time ran out"
    if any(finding.invariant == invariant.id for finding in plan.findings):
        return "it meets a crash that another invariant reports"
    # It did fail, on cases where the failure is another's, so it has not been seen to hold.
    others = {needs.already_fail(name): name for name in INVARIANTS if name != "completes"}
    blamed = next((others[why] for why in tally.skipped if why in others), None)
    if blamed and all(finding.invariant != blamed for finding in plan.distinct_findings):
        return needs.already_fail(blamed)
    if tally.cases:
        return None
    if tally.skipped:
        return tally.skipped.most_common(1)[0][0]
    return "the sampler refuses all of its cases" if tally.refused else "no case was tried"


def _fault(name: str, plan: Plan, finding: Finding) -> Fault:
    case = Case(finding.config, plan.binding)
    text = script(
        name, plan.binding, finding, plan.settings, plan.settings.most_items(case.n, case.num_samples)
    )
    ordinary, ordinary_text = _shown(Case(finding.ordinary, plan.binding)) if finding.ordinary else (None, "")
    return Fault(
        finding.message + (" (only sometimes)" if finding.sometimes else ""),
        *_shown(case),
        redacted(text),
        finding.frames,
        finding.intended,
        finding.picture,
        finding.severity,
        ordinary,
        ordinary_text,
        finding.damage if finding.ordinary or finding.kind not in ("violation", "crash") else "",
        finding.cause or INVARIANTS[finding.invariant].fix,
        finding.share,
    )


def _shown(case: Case) -> tuple[dict[str, Any], str]:
    """Give a case's values as JSON data, and as one line of text."""
    values = _values(case)
    shown = " ".join(f"{key}={_brief(value)}" for key, value in values.items())
    data = {key: value if _is_json(value) else _brief(value) for key, value in values.items()}
    if operations := [name for name, _ in case.config.operations]:
        shown += f", then {', '.join(operations)}"
        data["operations"] = [list(operation) for operation in case.config.operations]
    return data, shown or "no arguments"


def _values(case: Case) -> dict[str, Any]:
    """Give the case's values, and the plain defaults of the parameters that it leaves out."""
    given = case.config.given
    values = {"n": given["n"]} if "n" in given else {}
    for key, bound in case.binding.by_key.items():
        # A rank is filled from the case's world size too, and its default is not that size.
        default = next((parameter.default for parameter in bound if parameter.form is not AS_RANK), REQUIRED)
        if key not in given and default is not REQUIRED and isinstance(default, int):
            values[key] = default
        elif isinstance(choice := given.get(key), Choice):
            values[key] = _named(getattr(case, key), f"option {choice.index} of params")
        elif isinstance(drawn := given.get(key), Pickled):
            values[key] = _named(getattr(case, key), f"a {drawn.kind} from params")
        elif key in given:
            values[key] = given[key]
    values |= {key: value for key, value in given.items() if key not in values}
    return {key: value for key, value in values.items() if not isinstance(value, Kept)}


def _named(value: Any, otherwise: str) -> Any:
    """Give the value where it is safe to show, and else that name, since its text may hold a secret."""
    return value if is_showable(value) else otherwise


def _is_json(value: Any) -> bool:
    try:
        return bool("{" not in str(to_json(value)) or isinstance(value, str))
    except TypeError:
        return False


def _brief(value: Any) -> str:
    if isinstance(value, Loaded):
        return value.text
    try:
        to_json(value)
    except TypeError:
        return " ".join(_BRIEF.repr(value).split())
    return text if len(text := source(value)) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "..."


def _bound(binding: Binding) -> dict[str, str]:
    return {
        "inner." * level.depth + parameter.path: _filled_by(parameter)
        for level in binding.levels
        for parameter in level.parameters
        if parameter.key
    }


def _filled_by(parameter: Bound) -> str:
    role = "rank" if parameter.form is AS_RANK else parameter.role.key if parameter.role else ""
    return parameter.source or role


def _of_example(binding: Binding) -> Iterator[str]:
    """Say what was taken from the call, and what was varied."""
    if not (example := binding.example):
        return
    held = [one for one in binding.parameters if isinstance(one.options, list) and len(one.options) == 1]
    kept = [one for one in held if one.source == "call"]
    varied = [one.path for one in binding.parameters if one.key and one not in held]
    varied += [key for key in ("world_size", "num_workers") if key in binding.roles - binding.by_key.keys()]
    taken = [one.path if one.is_kept else f"{one.path}={one.options[0]!r}" for one in kept]
    yield f"taken from the call at {example.place}: {', '.join(taken) or 'no fixed value'}"
    yield f"varied: {', '.join([*varied, 'the epoch'])} and the global generators"
    if n_rows := binding.learned.n_rows:
        hint = f", and some faults of a shuffle need {ROOM} to show" if n_rows < ROOM else ""
        yield f"the call's data is left as it is, with {plural(n_rows, 'row')}{hint}"
    if shared := [one.path for one in kept if one.name in example.shared]:
        yield f"{' and '.join(shared)} cannot be copied, so every case shares the call's own"


def _inferred(binding: Binding) -> list[str]:
    notes = [*_of_example(binding), *binding.learned.notes]
    for parameter in binding.everywhere:
        if parameter.role and parameter.name not in binding.learned.renamed and resembled(parameter.name):
            notes.append(f"{parameter.path} is taken for {parameter.role.key}, by its name")
        if parameter.source == "guessed":
            notes.append(
                f"{parameter.path} has no role, so its values are guessed: "
                f"{', '.join(map(_brief, parameter.options))}"
            )
        if (
            not parameter.role
            and half_of_ranks(parameter.name)
            and not binding.promises.process_group
            and parameter.source != "params"
        ):
            missing = "a world size" if half_of_ranks(parameter.name) is AS_RANK else "a rank"
            notes.append(
                f"{parameter.path} stands without {missing}, so it was not tried on ranks; "
                "a factory can name both"
            )
    return notes
