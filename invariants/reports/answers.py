"""From a judge's answer to a result. This is the one way from a recorded run to a report."""

import json
from dataclasses import replace

from ..judges.verdicts import Judge, Passed, RunAnswer, Skipped, Undecided, Violation
from .results import Fault, Result


def result_of(judge: Judge, answer: RunAnswer, known: str | None, line: str) -> Result:
    """`line` names the feed, for the line of `pyproject.toml` that settles it."""
    if isinstance(answer, Violation):
        fault = Fault(
            answer.message,
            case={},
            case_text="",
            reproducer="",
            ordinary_case={},
            damage=answer.damage,
            cause=answer.cause or judge.fix,
            share=answer.share,
            promise=_table("promises", line, answer.promise) if answer.promise else "",
        )
        status = "known" if known else "failed"
        return Result(judge.id, status, 1, message=answer.message, faults=[fault], known=known, why=judge.why)
    if isinstance(answer, Undecided):
        meant = _table("promises", line, answer.promise) if answer.promise else _waiver(judge, line)
        question = {"if intended": meant, "likely cause": answer.cause}
        question["if not"] = answer.otherwise and f"the promise {answer.otherwise} makes it a finding"
        question = {label: text for label, text in question.items() if text}
        status = "known" if known else "undecided"
        return Result(
            judge.id, status, 1, message=answer.message, known=known, why=judge.why, question=question
        )
    if isinstance(answer, Skipped):
        return Result(judge.id, "skipped", message=answer.reason, known=known, is_blind=answer.is_blind)
    return Result(
        judge.id, "passed", 1, message=answer.evidence if isinstance(answer, Passed) else "", known=known
    )


def _table(name: str, line: str, entry: str) -> str:
    return f"[tool.samplercheck.{name}.{json.dumps(line, ensure_ascii=False)}]\n{entry}"


def _waiver(judge: Judge, line: str) -> str:
    return _table("known", line, f'{judge.id} = "why it is meant"')


def asked_for(
    judge: Judge, feeds: list[list[Result]], why: str, known: list[str | None]
) -> list[list[Result]]:
    """A verdict that was asked for cannot be skipped where it applies, nor on
    all the feeds that it was asked of."""
    own = [next((result for result in results if result.invariant == judge.id), None) for results in feeds]
    is_judged = any(result and result.status != "skipped" for result in own)
    chosen = [at for at, result in enumerate(own) if result and result.is_blind]
    if not chosen and not is_judged:
        chosen = [next((at for at, result in enumerate(own) if result), 0)]
    feeds = list(feeds)
    for at in chosen:
        result = own[at] or Result(judge.id, "skipped", message="no feed has a role that it applies to")
        question = replace(
            result,
            status="known" if known[at] else "undecided",
            known=known[at],
            message=f"{why} asks for this verdict, but {result.message}",
            is_blind=False,
            why=judge.why,
        )
        feeds[at] = [question if other is result else other for other in feeds[at]] + [question] * (
            not own[at]
        )
    return feeds
