"""`samplercheck check CASE.json`: from saved cases to the subjects that they are of."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..config.pyproject import Project, promising
from ..drivers.scenarios.registry import selected
from ..errors import CannotCheck
from ..reports.model import Report
from ..stored import saved
from ..stored.guards import heirs_of
from ..subjects.declaration import Subject
from ..subjects.definitions import definitions_of
from ..subjects.targets import Target, load


def names_a_case(text: str) -> bool:
    """`mylib.json` may be a module too."""
    is_module = all(part.isidentifier() for part in text.split("."))
    return text.lower().endswith(".json") and (Path(text).exists() or not is_module)


def subjects_of(
    cases: list[saved.Saved], given: list[Target], project: Project, inner: Subject | None
) -> list[Target]:
    if len(given) == 1:
        return given
    offered = given or (project.targets() if project.target_names else [])
    found: list[Target] = []
    for case in cases:
        problems: list[str] = []
        own = _of(case, offered) or (
            [] if given else next(filter(None, _imported(case, project.root, inner, problems)), [])
        )
        if not own:
            raise CannotCheck(
                f"saved case {case.path} is of {case.owner}, which "
                + ("is none of the targets" if given else "was not found")
                + "".join(f" ({each})" for each in problems[:1])
                + f"; name its subject, as in: samplercheck check {case.path} mylib:MySampler"
            )
        found += own
    return found


def strictly(report: Report, cases: list[saved.Saved]) -> Report:
    """A case that was asked for and not judged must not pass for one that is fixed."""
    reasons = []
    results = [result for each in report.subjects for result in each.results]
    for case in cases if not any(each.faults for each in results) and not report.errors else ():
        own = [each for each in results if each.invariant == selected(case.invariant)[0].id]
        if own and all(each.status == "skipped" for each in own):
            reasons.append(f"{own[0].invariant} did not judge the saved case {case.path}: {own[0].message}")
    return replace(report, error=reasons[0]) if reasons and not report.partial else report


def _of(case: saved.Saved, targets: list[Target]) -> list[Target]:
    """Several subjects may declare one class, and then the one that the case was found on is meant."""
    heirs = heirs_of(case, [each.subject for each in targets])
    own = [each for each in targets if each.subject in heirs]
    return [each for each in own if _last_name(each.subject.name) == _last_name(case.target)] or own


def _imported(
    case: saved.Saved, root: Path, inner: Subject | None, problems: list[str]
) -> Iterator[list[Target]]:
    """The declaration is tried before the bare class, which lacks its promises."""
    for text in filter(None, (case.target, case.owner.partition(" around ")[0])):
        for home in definitions_of(*_last_name(text), root):
            try:
                yield _of(case, promising(load(home, root), {"inner": inner} if inner else {}))
            except CannotCheck as error:
                problems.append(str(error))


def _last_name(text: str) -> tuple[str, str]:
    module, _, name = text.rpartition(":")
    return module.rpartition(".")[2], name
