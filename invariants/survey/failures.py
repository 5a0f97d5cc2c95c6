"""Word the error or the finding for a subject that no case works for."""

import re
from collections import Counter
from dataclasses import replace

from ..errors import CannotCheck
from ..probe.probe import Probe
from ..runtime.accelerators import NEEDS_GPU, lacks_a_gpu
from ..search.messages import Finding, Unfinished, Unsuitable
from ..search.worker.runner import Verdict
from ..subjects.advice import from_a_command, to_paste
from ..subjects.binding import Binding
from .surveyor import Surveyor, TrialRun

_OUR_INPUTS = re.compile(
    r"'(list|int|range|StandIn|StandInRows|SimpleNamespace)' object|'int' has no len"
    r"|(list|range) indices must|non-iterable int"
)
MODEST_SIZES = range(24, 301)  # of the case to show: too many rows for an edge, and few enough to read


def yields_nothing(surveyor: Surveyor, seen: list[TrialRun]) -> Finding | None:
    def yields_something(probe: Probe) -> None:
        passes = [sampler.open().take(1) for sampler in probe.build_ranks()]
        probe.expect(sum(passes[1:], passes[0]), "no case that was tried yields a single row")

    trial = max(seen, key=lambda trial: trial.case.n in MODEST_SIZES)
    finding = surveyor.verdict(yields_something, trial.case, trial.recipe).finding
    cause = "What it yields is never filled, or a filter or a bound leaves nothing."
    return finding and replace(finding, cause=cause, learned=surveyor.binding.learned)


def verdict_on(failures: list[Verdict], binding: Binding) -> Finding:
    crashes = [verdict.finding for verdict in failures if verdict.finding]
    reasons = Counter(verdict.reason for verdict in failures if verdict.reason)
    commonest = "".join(reason for reason, _ in reasons.most_common(1))
    if any("NotImplementedError" in crash.message for crash in crashes[:1]) or re.search(
        "NotImplementedError|abstract", commonest
    ):
        raise Unfinished("it is a base class: every case raises NotImplementedError")
    if not failures:
        raise CannotCheck("assume= rules out every configuration")
    example = crashes[0].message if crashes else commonest
    if lacks_a_gpu(example):
        raise CannotCheck(NEEDS_GPU)
    if binding.example and not crashes:
        raise Unsuitable(
            f"the call at {binding.example.place} is refused when it is made again: {commonest}. "
            "If it must be prepared for its first pass, name a command that does so and then iterates it"
        )
    blames_our_inputs = all(_OUR_INPUTS.search(crash.message) for crash in crashes)
    if not binding.example and blames_our_inputs and (crashes or "it reads" in commonest):
        raise CannotCheck(
            f"it needs more of its inputs than plain rows ({example}). {from_a_command(binding.subject)}"
            "Or write a factory that builds them from n, or name a sampler to wrap with inner="
        )
    is_stale = bool(
        re.search(r"TypeError: .*\(\) (takes|got an unexpected)|ImportError|ModuleNotFound", example)
    )
    guessed = [parameter for parameter in binding.parameters if parameter.source == "guessed"]
    if guessed and not is_stale:
        names = ", ".join(parameter.path for parameter in guessed)
        raise CannotCheck(
            f"no guess for {names} works, most often with: {example}. {to_paste(binding.subject, guessed)}"
        )
    if not crashes:
        detail = f", most often with: {commonest}" if commonest else ""
        raise CannotCheck(
            f"it refuses every configuration{detail}. {from_a_command(binding.subject)}"
            "Or give values that work with params=, or a factory"
        )
    finding = replace(crashes[0], learned=binding.learned)
    if all(f"{binding.reference}(" in crash.lines[-1] for crash in crashes):
        cause = "Its constructor always fails. It may be written for another release of a library."
        return replace(finding, message=f"it cannot be built at all: {finding.message}", cause=cause)
    return finding
