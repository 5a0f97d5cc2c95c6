"""Assemble the report from what has been collected about each subject."""

import math
import reprlib
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..cases.case import Case
from ..judges.wording import plural
from ..probe.collectives import NEEDS_REAL_RANKS
from ..redaction import redacted
from ..roles.options import AS_RANK
from ..roles.values import Choice, Kept, Loaded, Pickled, is_showable, source, to_json
from ..scenarios import needs
from ..scenarios.registry import INVARIANTS
from ..scenarios.shuffling import ROWS_BEYOND_CHANCE
from ..search.messages import Finding
from ..search.parent.collected import NOT_CHECKED, Collected
from ..search.parent.gate import Gate
from ..subjects.binding import Binding
from ..subjects.naming import REQUIRED, half_of_ranks, resembled
from ..subjects.parameters import Bound
from ..subjects.targets import Target
from .annotations import source_of
from .answers import InSubject, insisted_on, result_from
from .model import Report
from .reproducer import script
from .results import Fault, Result, SubjectReport

LONGEST_VALUE = 200  # characters of one value in a case's line
_BRIEF = reprlib.Repr()
_BRIEF.maxother = 80


def report_of(gate: Gate) -> Report:
    subjects, notes, settings = [], gate.notes, gate.settings
    fuzzing, partial = math.isfinite(gate.until), gate.was_interrupted
    for entry in gate.entries:
        name = entry.target.name
        if entry.is_left_out:
            notes.append(f"{name} was left out: {entry.error}")
        elif entry.plan:
            subjects.append(subject_report(name, entry.plan, entry.known, fuzzing, partial))
        else:
            results = [Result(invariant.id, "skipped", message=NOT_CHECKED) for invariant in gate.asked]
            subjects.append(SubjectReport(name, results, error=str(entry.error)))
    notes += notes_on_left_out([entry.target for entry in gate.entries])
    seconds = time.monotonic() - gate.began
    return Report(subjects, settings.seed, seconds, notes, settings.fail_on, partial, fuzzing)


def notes_on_left_out(targets: list[Target]) -> list[str]:
    checked = {target.name for target in targets}
    names = dict.fromkeys(name for target in targets for name in target.left_out if name not in checked)
    return [f"left out, since their file has subjects and they are none: {', '.join(names)}"] if names else []


def subject_report(
    name: str, collected: Collected, known: dict[str, str], fuzzing: bool = False, partial: bool = False
) -> SubjectReport:
    findings, results = collected.distinct_findings, list[Result]()
    for invariant in INVARIANTS.values():
        own = sorted((finding for finding in findings if finding.invariant == invariant.id), key=_mildness)
        if own or invariant in collected.asked:
            faults, tally = [_fault(name, collected, finding) for finding in own], collected.tally(invariant)
            answer = None if faults else collected.answer(invariant, fuzzing, partial)
            result = result_from(invariant, answer, faults, known.get(invariant.id), InSubject())
            result = replace(result, cases=max(tally.cases, len(faults)), seconds=tally.seconds)
            result = replace(result, refused=tally.refused.total(), skipped=tally.skipped.total())
            is_insisted_on = result.is_blind and collected.settings.only
            results.append(insisted_on(result, "--only") if is_insisted_on else result)
    results = _with_causes(results, findings)
    examined, seen = collected.examined, collected.examined or collected.survey
    tallies = [tally for task in collected.tasks for tally in list(task.counts.tallies.values())[:1]]
    return SubjectReport(
        name,
        results,
        protocol=seen.offers.protocol.name if seen else None,
        bound=_bound(collected.binding),
        never_varied=collected.binding.never_varied,
        notes=[*sorted(_notes(name, collected)), *collected.notes],
        error=str(collected.error) if collected.error else collected.unjudged or _nothing_seen(results),
        inferred=_inferred(collected.binding, examined.inferred if examined else []),
        refusals=dict(sum((tally.refused for tally in tallies), Counter[str]()).most_common()),
        contract=seen.contract if seen else {},
        source=source_of(collected.binding.subject) if findings else None,
    )


def _mildness(finding: Finding) -> tuple[bool, bool, float]:
    return finding.severity != "fault", finding.is_minor and finding.share < 1, -finding.share


def _notes(name: str, collected: Collected) -> set[str]:
    tasks, binding = collected.tasks, collected.binding
    notes = {note for task in tasks for note in task.counts.notes}
    real = {name for task in tasks if task.real_ranks for name in task.ids}
    tallied = (pair for task in tasks for pair in task.counts.tallies.items())
    if alone := {name for name, tally in tallied if tally.cases and NEEDS_REAL_RANKS in tally.skipped} - real:
        notes.add(f"it calls a collective, so these were judged on one rank: {', '.join(sorted(alone))}")
    if cut_short := {name for task in tasks for name in task.counts.cut_short}:
        names = ", ".join(name for name in INVARIANTS if name in cut_short)
        notes.add(f"for lack of time, these ran on fewer cases: {names}")
    of_seeds = collected.tally(INVARIANTS["seed-matters"])
    never_shuffles = not of_seeds.cases and needs.NO_SHUFFLE in dict(of_seeds.skipped.most_common(1))
    if "seed" in binding.roles and never_shuffles:
        notes.add("it takes a seed, which never changes what it yields; if it should shuffle, it does not")
    if "balanc" in name.rpartition(":")[2].lower() and _leaves_shares_open(collected):
        notes.add(
            'the share of each class was not judged; if they should be equal, declare shares="balanced"'
        )
    return notes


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
    leads: dict[tuple[str, str], str] = {}  # by the invariant and the message of a finding
    for finding in (finding for finding in findings if finding.invariant in failed):
        for name in reversed(finding.follows):  # so the first that can lead does
            if failed.get(name) in ("fault", finding.severity):
                leads[finding.invariant, finding.message] = name
    of_first = {result.invariant: leads.get((result.invariant, result.message)) for result in results}
    faults, also = defaultdict(list), defaultdict(list)
    for result in results:
        for fault in result.faults:
            lead = leads.get((result.invariant, fault.message))
            while lead and of_first[lead]:
                lead = of_first[lead]
            faults[result.invariant].append(replace(fault, caused_by=lead))
            also[lead].append(f"{result.invariant}: {fault.message}")
    for invariant, own in faults.items():
        own[0] = replace(own[0], also=tuple(also[invariant]))
    return [replace(result, faults=faults[result.invariant]) for result in results]


def _leaves_shares_open(collected: Collected) -> bool:
    is_drawn = "labels" in collected.binding.roles and not collected.binding.observed.is_partition
    is_asked = INVARIANTS["distribution"] in collected.asked
    return is_drawn and is_asked and "distribution" in collected.inapplicable


def _fault(name: str, collected: Collected, finding: Finding) -> Fault:
    binding = collected.binding
    case = Case(finding.config, binding)
    text = script(name, case, finding, collected.settings)
    ordinary, ordinary_text = _shown(Case(finding.ordinary, binding)) if finding.ordinary else (None, "")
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
    taken = [one.path if one.is_kept else f"{one.path}={binding.called_with(one)!r}" for one in kept]
    yield f"taken from the call at {example.place}: {', '.join(taken) or 'no fixed value'}"
    if example.setup:
        yield f"each case first calls {', '.join(example.setup)}, as the command does"
    yield f"varied: {', '.join([*varied, 'the epoch'])} and the global generators"
    yield from example.notes
    if n_rows := binding.learned.n_rows:
        hint = f", and some faults of a shuffle need {ROWS_BEYOND_CHANCE} to show" * (
            n_rows < ROWS_BEYOND_CHANCE
        )
        yield f"the call's data is left as it is, with {plural(n_rows, 'row')}{hint}"
    if shared := [one.path for one in kept if one.name in example.shared]:
        yield f"{' and '.join(shared)} cannot be copied, so every case shares the call's own"


def _inferred(binding: Binding, from_a_loop: list[str]) -> list[str]:
    notes = [*_of_example(binding), *binding.learned.notes, *from_a_loop]
    for parameter in binding.everywhere:
        if parameter.role and parameter.name not in binding.learned.renamed and resembled(parameter.name):
            notes.append(f"{parameter.path} is taken for {parameter.role.key}, by its name")
        if parameter.source == "guessed":
            values = ", ".join(map(_brief, parameter.options))
            notes.append(f"{parameter.path} has no role, so its values are guessed: {values}")
        is_unbound = not (parameter.role or binding.promises.process_group or parameter.source == "params")
        if (
            is_unbound
            and parameter.name not in binding.learned.renamed
            and (half := half_of_ranks(parameter.name))
        ):
            lack = f"{parameter.path} stands without {'a world size' if half is AS_RANK else 'a rank'}"
            notes.append(f"{lack}, so it was not tried on ranks; a factory can name both")
    return notes
