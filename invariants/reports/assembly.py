"""From what the workers said to the report."""

import reprlib
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..cases.case import Case
from ..drivers.probe.collectives import NEEDS_REAL_RANKS
from ..drivers.scenarios import needs
from ..drivers.scenarios.registry import INVARIANTS, Invariant
from ..drivers.scenarios.shuffling import ROOM
from ..errors import CannotCheck
from ..judges.verdicts import Skipped
from ..judges.wording import plural
from ..redaction import redacted
from ..roles.options import AS_RANK
from ..roles.values import Choice, Kept, Loaded, Pickled, is_showable, source, to_json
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
                Result(each.id, "skipped", message="the subject could not be checked") for each in gate.asked
            ]
            subjects.append(SubjectReport(target.name, rows, error=str(attempt)))
        else:
            subject = _subject_report(target.name, attempt, known, fuzzing)
            subjects.append(_cut_short(subject, attempt) if partial else subject)
    checked = {each.name for each in gate.targets}
    if left_out := dict.fromkeys(
        name for each in gate.targets for name in each.left_out if name not in checked
    ):
        notes.append(f"left out, since their file has subjects and they are none: {', '.join(left_out)}")
    settings, seconds = gate.settings, time.monotonic() - gate.began
    return Report(subjects, settings.seed, seconds, notes, settings.fail_on, partial, fuzzing)


def _cut_short(subject: SubjectReport, plan: Plan) -> SubjectReport:
    """Gives the true reason for skipping what the interrupt kept from its end."""
    unfinished = {name for task in plan.tasks if not task.finished for name in task.ids}
    settled = {name for task in plan.tasks for name in task.ids} - unfinished | plan.inapplicable.keys()
    results = [
        replace(each, message=f"the check was interrupted after {plural(each.cases, 'case')}")
        if each.status == "skipped" and each.invariant not in settled and not plan.error
        else each
        for each in subject.results
    ]
    return replace(subject, results=results)


def _subject_report(name: str, plan: Plan, known: dict[str, str], fuzzing: bool) -> SubjectReport:
    findings = plan.distinct_findings
    asked = {each.id for each in plan.asked} | {each.invariant for each in findings}
    results = [
        _result(
            name, plan, each, [f for f in findings if f.invariant == each.id], known.get(each.id), fuzzing
        )
        for each in INVARIANTS.values()
        if each.id in asked
    ]
    results = _with_causes(results, findings)
    notes = {note for task in plan.tasks for note in task.counts.notes}
    real = {name for task in plan.tasks if task.real_ranks for name in task.ids}
    tallied = (pair for task in plan.tasks for pair in task.counts.tallies.items())
    if alone := {name for name, each in tallied if each.cases and NEEDS_REAL_RANKS in each.skipped} - real:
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
    tallies = [each for task in plan.tasks for each in list(task.counts.tallies.values())[:1]]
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
    failed = {each.invariant: each.severity for each in results if each.status == "failed"}
    leads: dict[tuple[str, str], str] = {}
    for each in findings:
        causes = (
            name
            for name in each.follows
            if {name, each.invariant} <= failed.keys() and failed[name] in ("fault", each.severity)
        )
        if cause := next(causes, None):
            leads[each.invariant, each.message] = cause
    of_first = {each.invariant: leads.get((each.invariant, each.message)) for each in results}

    def lead_of(invariant: str, fault: Fault) -> str | None:
        lead = leads.get((invariant, fault.message))
        while lead and of_first[lead]:
            lead = of_first[lead]
        return lead

    led = [(each.invariant, one, lead_of(each.invariant, one)) for each in results for one in each.faults]

    def faults_of(result: Result) -> list[Fault]:
        also = tuple(f"{name}: {fault.message}" for name, fault, lead in led if lead == result.invariant)
        faults = [replace(fault, caused_by=lead) for name, fault, lead in led if name == result.invariant]
        return [*(replace(each, also=also) for each in faults[:1]), *faults[1:]]

    return [replace(each, faults=faults_of(each)) for each in results]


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
        findings, key=lambda each: (each.severity != "fault", each.is_minor and each.share < 1, -each.share)
    )
    faults = [_fault(name, plan, each) for each in worst_first]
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
    if any(each.invariant == invariant.id for each in plan.findings):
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
        data["operations"] = [list(each) for each in case.config.operations]
    return data, shown or "no arguments"


def _values(case: Case) -> dict[str, Any]:
    """What the case gives, and the plain defaults of what it leaves out."""
    given = case.config.given
    values = {"n": given["n"]} if "n" in given else {}
    for key, bound in case.binding.by_key.items():
        # A rank is filled from the case's world size too, and its default is not that size.
        default = next((each.default for each in bound if each.form is not AS_RANK), REQUIRED)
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
    """An object's own text may hold a secret, so it is shown only where it cannot."""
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
    return text if len(text := source(value)) <= 200 else text[:200] + "..."


def _bound(binding: Binding) -> dict[str, str]:
    return {
        "inner." * level.depth + each.path: _filled_by(each)
        for level in binding.levels
        for each in level.parameters
        if each.key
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
    for each in binding.everywhere:
        if each.role and each.name not in binding.learned.renamed and resembled(each.name):
            notes.append(f"{each.path} is taken for {each.role.key}, by its name")
        if each.source == "guessed":
            notes.append(
                f"{each.path} has no role, so its values are guessed: {', '.join(map(_brief, each.options))}"
            )
        if (
            not each.role
            and half_of_ranks(each.name)
            and not binding.promises.process_group
            and each.source != "params"
        ):
            missing = "a world size" if half_of_ranks(each.name) is AS_RANK else "a rank"
            notes.append(
                f"{each.path} stands without {missing}, so it was not tried on ranks; a factory can name both"
            )
    return notes
