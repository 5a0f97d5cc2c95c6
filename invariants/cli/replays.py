"""Find the subjects of the saved cases in `samplercheck check CASE.json`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..config.pyproject import Project, promising
from ..errors import CannotCheck
from ..reports.model import Report
from ..scenarios.registry import selected
from ..stored import saved
from ..stored.guards import heirs_of
from ..subjects.declaration import Subject
from ..subjects.definitions import definitions_of
from ..subjects.identity import AROUND
from ..subjects.targets import Target, load


def names_a_case(text: str) -> bool:
    """Say whether an argument is a saved case's file. `mylib.json` is a module, unless the file exists."""
    is_module = all(part.isidentifier() for part in text.split("."))
    return text.lower().endswith(".json") and (Path(text).exists() or not is_module)


def subjects_of(
    cases: list[saved.Saved], given: list[Target], project: Project, inner: Subject | None
) -> list[Target]:
    """Return the targets to replay the cases on: those given, the project's, or those that they name."""
    if len(given) == 1:
        return given
    offered = given or (project.targets() if project.target_names else [])
    found: list[Target] = []
    for case in cases:
        problems: list[str] = []
        own = _owners(case, offered) or (
            [] if given else next(filter(None, _imported(case, project.root, inner, problems)), [])
        )
        if not own:
            raise CannotCheck(
                f"saved case {case.path} is of {case.owner}, which "
                + ("is none of the targets" if given else "was not found")
                + "".join(f" ({problem})" for problem in problems[:1])
                + f"; name its subject, as in: samplercheck check {case.path} mylib:MySampler"
            )
        found += own
    return found


def strictly(report: Report, cases: list[saved.Saved]) -> Report:
    """Make it an error that a saved case was skipped, since it would pass for one that is fixed."""
    reasons = []
    results = [result for subject in report.subjects for result in subject.results]
    for case in cases if not any(subject.faults for subject in results) and not report.errors else ():
        own = [result for result in results if result.invariant == selected(case.invariant)[0].id]
        if own and all(result.status == "skipped" for result in own):
            reasons.append(f"{own[0].invariant} did not judge the saved case {case.path}: {own[0].message}")
    return replace(report, error=reasons[0]) if reasons and not report.partial else report


def _owners(case: saved.Saved, targets: list[Target]) -> list[Target]:
    """Return the targets that a case belongs to. Of several for one class, prefer the one it was found on."""
    heirs = heirs_of(case, [target.subject for target in targets])
    own = [target for target in targets if target.subject in heirs]
    return [target for target in own if _last_name(target.subject.name) == _last_name(case.target)] or own


def _imported(
    case: saved.Saved, root: Path, inner: Subject | None, problems: list[str]
) -> Iterator[list[Target]]:
    """Import and yield each candidate: the declaration first, since the bare class lacks its promises."""
    for text in filter(None, (case.target, case.owner.partition(AROUND)[0])):
        for home in definitions_of(*_last_name(text), root):
            try:
                yield _owners(case, promising(load(home, root), {"inner": inner} if inner else {}))
            except CannotCheck as error:
                problems.append(str(error))


def _last_name(text: str) -> tuple[str, str]:
    module, _, name = text.rpartition(":")
    return module.rpartition(".")[2], name
