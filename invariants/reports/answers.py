"""Turn a judge's answer into a result. Every command comes this way."""

import json
from dataclasses import dataclass, replace

from ..judges.verdicts import Judge, Passed, RunAnswer, Skipped, Undecided, Violation
from ..scenarios.registry import Invariant
from .results import Fault, Result


class InSubject:
    """This spells a promise as a keyword of `subject()`."""

    def promise(self, entry: str) -> str:
        return f"subject(..., {entry.replace(' = ', '=')})"

    def other_promise(self, entry: str) -> str:
        return self.promise(entry)

    def waiver(self, invariant: str) -> str:
        return self.promise(f'known={{"{invariant}": "why it is meant"}}')


@dataclass(frozen=True)
class InPyproject:
    """This spells a promise as lines of `pyproject.toml`, for the feed that is built at `line`."""

    line: str

    def promise(self, entry: str, table: str = "promises") -> str:
        return f"[tool.samplercheck.{table}.{json.dumps(self.line, ensure_ascii=False)}]\n{entry}"

    def other_promise(self, entry: str) -> str:
        return f"the promise {entry}"

    def waiver(self, invariant: str) -> str:
        return self.promise(f'{invariant} = "why it is meant"', "known")


def result_from(
    rule: Judge | Invariant,
    answer: RunAnswer,
    faults: list[Fault],
    known: str | None,
    spelling: InSubject | InPyproject,
) -> Result:
    """Give a rule's result: its faults, or else its open question, its reason to skip or its evidence."""
    result = Result(rule.id, "passed", 1, faults=faults, known=known, why=rule.why)
    if faults:
        return replace(result, status="known" if known else "failed", message=faults[0].message)
    if isinstance(answer, Undecided):
        meant = spelling.promise(answer.promise) if answer.promise else spelling.waiver(result.invariant)
        question = {"if intended": meant, "likely cause": answer.cause}
        if answer.otherwise:
            question["if not"] = f"{spelling.other_promise(answer.otherwise)} makes it a finding"
        return _as_question(result, answer.message, {label: text for label, text in question.items() if text})
    if isinstance(answer, Skipped):
        return replace(result, status="skipped", cases=0, message=answer.reason, is_blind=answer.is_blind)
    return replace(result, message=answer.evidence) if isinstance(answer, Passed) else result


def _as_question(result: Result, message: str, question: dict[str, str]) -> Result:
    status = "known" if result.known else "undecided"
    return replace(result, status=status, message=message, question=question, is_blind=False)


def insisted_on(skipped: Result, asker: str) -> Result:
    """Make an open question of a skip, since the user asked for this verdict through `asker`."""
    return _as_question(skipped, f"{asker} asks for this verdict, but {skipped.message}", {})


def result_of(judge: Judge, answer: RunAnswer, known: str | None, line: str) -> Result:
    """Give the result for a watched feed. `line` names it in `pyproject.toml`."""
    spelling = InPyproject(line)
    if not isinstance(answer, Violation):
        return result_from(judge, answer, [], known, spelling)
    fault = Fault(
        answer.message,
        case={},
        case_text="",
        reproducer="",
        ordinary_case={},
        damage=answer.damage,
        cause=answer.cause or judge.fix,
        share=answer.share,
        promise=spelling.promise(answer.promise) if answer.promise else "",
    )
    return result_from(judge, answer, [fault], known, spelling)


def asked_for(
    judge: Judge, feeds: list[list[Result]], why: str, known: list[str | None]
) -> list[list[Result]]:
    """Insist on a verdict wherever it applies and was not seen, and on one feed if all of them skip it."""
    own = [next((result for result in results if result.invariant == judge.id), None) for results in feeds]
    is_judged = any(result and result.status != "skipped" for result in own)
    chosen = [at for at, result in enumerate(own) if result and result.is_blind]
    if not chosen and not is_judged:
        chosen = [next((at for at, result in enumerate(own) if result), 0)]
    feeds = list(feeds)
    for at in chosen:
        skipped = own[at] or Result(judge.id, "skipped", message="no feed has a role that it applies to")
        question = insisted_on(replace(skipped, known=known[at], why=judge.why), why)
        results = feeds[at] if own[at] else [*feeds[at], skipped]
        feeds[at] = [question if result is skipped else result for result in results]
    return feeds
