"""A first look at a subject: its protocol, the inputs that it takes, and whether any case works at all."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import Any

from ...cases import generated, sized
from ...cases.case import Case
from ...cases.grid import grid, smallest_first
from ...cases.space import Recipe, Space
from ...errors import CannotCheck
from ...plain.passes import Refused, rows_of
from ...probe.journal import Journal
from ...probe.probe import Probe, Setup
from ...probe.protocols import Offers, offers_mask
from ...probe.record import Crash, Skip
from ...roles import ROLES
from ...rules.registry import INVARIANTS
from ...settings import Settings
from ...subjects.binding import Binding
from ..messages import Finding, Survey, Unfinished, place
from .judge import Judge, Outcome, Verdict
from .stopwatch import Stopwatch

# Worth importing once in the parent, and not in every worker.
HEAVY = ("torch", "pandas", "torch.testing._internal.distributed.fake_pg")
_OUR_INPUTS = re.compile(r"'(list|int|range|StandIn)' object|'int' has no len|(list|range) indices must")
_NO_GROUP = re.compile(
    r"(?i)(process.group|distributed).*initiali[sz]|initiali[sz].*(process.group|distributed)"
)


def survey(binding: Binding, settings: Settings, journal: Journal, avoided: set[Any]) -> Survey | Finding:
    """A finding where every case crashes."""
    samples = generated.samples(binding, settings.seed)
    space = Space(binding, settings.seed, samples, sized=True)
    recipes = grid(space)
    containers = ["list"]
    if any(ROLES[key].containers[1:] for key in binding.roles):
        containers += ["array", *["tensor"] * ("torch" in sys.modules)]
    failures: list[Verdict] = []
    for container in containers:
        judge = Judge(Setup(binding, journal, container=container), settings, frozenset())
        for case, recipe in _candidates(space, recipes, avoided):
            verdict = judge.attempt(INVARIANTS["completes"], case, recipe)
            if verdict.outcome is Outcome.HELD:
                offers, has_mask = _looked_at(Probe(judge.setup, case))
                _expect_rows(judge.setup, offers, _candidates(space, recipes, avoided))
                is_sized = offers.protocol.is_told_size or any(ROLES[key].gives_size for key in binding.roles)
                imports = [name for name in HEAVY if name in sys.modules]
                return Survey(offers, has_mask, bool(is_sized), container, samples, recipes, imports)
            if verdict.outcome is Outcome.MISTAKEN:
                raise CannotCheck(verdict.reason)
            failures += [verdict] * (container == "list")
    return _hopeless(failures, binding)


def _candidates(space: Space, recipes: list[Recipe], avoided: set[Any]) -> Iterator[tuple[Case, Recipe]]:
    rng = Random(space.seed)
    larger = [
        *sized.roomy(space, rng, 40),
        *(each for n in (256, 1024, 4097) for each in sized.rung(space, rng, n)),
    ]
    for group in (smallest_first(space, recipes[:700]), recipes[700:], larger):
        watch = Stopwatch()
        for recipe in group:
            if watch.seconds < 3 and (case := space.case(recipe)) and place(case) not in avoided:
                yield case, recipe


def _looked_at(probe: Probe) -> tuple[Offers, bool]:
    for _ in range(100):  # it worked once, but may not always
        try:
            sampler = probe.build()
        except (Crash, Refused):
            continue
        offers, built = sampler.offers, sampler.name.value
        if offers.protocol.no_passes and not probe.binding.wraps:
            raise CannotCheck(
                f"it builds a {type(built).__name__}, which has none of __iter__, sample and n_batches, "
                "or __len__ and __getitem__"
            )
        return offers, offers_mask(built, offers.protocol)
    raise CannotCheck("it was built once, and then never again")


def _expect_rows(setup: Setup, offers: Offers, candidates: Iterator[tuple[Case, Recipe]]) -> None:
    """Items of another kind need `rows=`. Numbers that are no rows are a finding of `well-formed`."""
    if offers.protocol.no_rows or offers.protocol.is_told_size or setup.binding.promises.rows:
        return
    strange: list[str] = []
    for case, recipe in candidates:
        setup.journal.begin(("completes", case.config, recipe))
        try:
            rows = rows_of(Probe(setup, case).build().open().take(3).value)
        except (Crash, Refused, Skip):
            continue
        if any(type(row) is int or row.startswith(("float ", "bool ", "NoneType ")) for row in rows):
            return
        strange += rows[:1]
        if len(strange) == 20:
            break
    if strange:
        raise CannotCheck(
            f"it yields {strange[0]}, which is not a row number; say which rows an item stands for: "
            "subject(..., rows=lambda item: [...])"
        )


def _hopeless(failures: list[Verdict], binding: Binding) -> Finding:
    crashes = [each.finding for each in failures if each.finding]
    reasons = Counter(each.reason for each in failures if each.reason)
    if any("NotImplementedError" in each.message for each in crashes[:1]) or any(
        "NotImplementedError" in reason or "abstract" in reason for reason, _ in reasons.most_common(1)
    ):
        raise Unfinished("it is a base class: every case raises NotImplementedError")
    texts = [*(each.message for each in crashes), *reasons]
    if not binding.promises.process_group and (text := next(filter(_NO_GROUP.search, texts), None)):
        raise CannotCheck(
            f"it reads its rank from torch.distributed ({text}); declare subject(..., process_group=True)"
        )
    if crashes and all(_OUR_INPUTS.search(each.message) for each in crashes):
        raise CannotCheck(
            f"it needs more of its inputs than plain rows ({crashes[0].message}); "
            "write a factory that builds them from n, or name a sampler to wrap with inner="
        )
    if crashes:
        return crashes[0]
    if not failures:
        raise CannotCheck("assume= rules out every configuration")
    example = f", most often with: {reasons.most_common(1)[0][0]}" if reasons else ""
    raise CannotCheck(
        f"it refuses every configuration{example}; give values that work with params=, or a factory"
    )
