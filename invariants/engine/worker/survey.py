"""A first look at a subject: the inputs that it takes, its protocol, and what it is trying to do."""

import inspect
import re
import sys
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from random import Random
from typing import Any

from ...cases import generated, sized
from ...cases.grid import grid, smallest_first
from ...cases.space import Recipe, Space
from ...errors import CannotCheck
from ...plain.passes import attempt, rows_of
from ...probe.journal import Journal
from ...probe.probe import Probe
from ...probe.protocols import STREAM, offers_mask, offers_of, reached
from ...roles.options import PERSISTENT, WORKERS
from ...settings import Settings
from ...subjects.binding import Binding, to_paste
from ..messages import Finding, Survey, Unfinished
from . import meaning
from .fitting import ASKS_ENVIRONMENT, ASKS_GROUP, fitted
from .glances import Glance, Glancer, listening
from .judge import Verdict
from .reading import with_reader

# Worth importing once in the parent, and not in every worker.
HEAVY = ("torch", "pandas", "torch.testing._internal.distributed.fake_pg")
_OUR_INPUTS = re.compile(
    r"'(list|int|range|StandIn|Rows|SimpleNamespace)' object|'int' has no len"
    r"|(list|range) indices must|non-iterable int"
)
_ASKING = ("get_worker_info", "is_initialized", "get_rank", "get_world_size", "RANK", "WORLD_SIZE")


def survey(binding: Binding, settings: Settings, journal: Journal, avoided: set[Any]) -> Survey | Finding:
    """A finding where every case crashes, or none yields a row."""
    glancer = Glancer(binding, settings, journal, avoided)
    if "num_workers" in binding.roles:
        glancer = glancer.learning(real_workers=True)
    # A sampler that hangs on every case should do so on the smallest.
    list(glancer.glances([{key: axis[0] for key, axis in glancer.space.axes.items()}]))
    glancer, seen, failures = fitted(glancer)
    if not any(each.items for each in seen):
        seen, failures = _anywhere(glancer, seen)
    if not seen:
        return _hopeless(failures, glancer.binding)
    seen.sort(key=lambda each: not each.items)
    offers, built = seen[0].offers, seen[0].built
    if offers.protocol.no_passes and not binding.wraps:
        raise CannotCheck(
            f"it builds a {type(built).__name__}, which has none of __iter__, sample and n_batches, "
            "or __len__ and __getitem__"
        )
    if not offers.protocol.no_rows:
        if not seen[0].items and (finding := _yields_nothing(glancer, seen)):
            return finding
        glancer = _studied(replace(glancer, offers=offers), seen) if seen[0].items else glancer
    binding, offers = glancer.binding, glancer.offers or offers
    imports = [name for name in HEAVY if name in sys.modules]
    is_sized = offers.protocol.is_told_size or binding.has_size
    has_mask = offers_mask(built, offers.protocol)
    is_slow = min(each.seconds for each in seen) > 0.01
    return Survey(
        binding.learned,
        offers,
        has_mask,
        glancer.is_torchs,
        is_sized,
        glancer.samples,
        grid(glancer.space),
        _drawn(glancer.space),
        imports,
        is_slow,
    )


def _drawn(space: Space) -> list[Recipe]:
    """Starting Hypothesis costs more than a short search does, so those share one draw."""
    return generated.examples(generated.recipes(space, generated.MODEST), space.seed, 36)[::-1]


def _studied(glancer: Glancer, seen: list[Glance]) -> Glancer:
    with listening(*_ASKING) as callers:
        list(glancer.glances(each.recipe for each in seen[:2] if each.items))
    glancer = with_reader(glancer, seen)
    glancer = meaning.with_end(_with_protocol(glancer, seen, "get_worker_info" in callers), seen)
    glancer = _with_ranks(meaning.with_true_roles(glancer, seen), callers)
    binding = glancer.binding
    has_positions = "class_weights" in binding.roles or {"classes", "num_classes", "metainfo"} & {
        *(binding.learned.attributes or ())
    }
    if "labels" in binding.roles - binding.fixed and not has_positions and not binding.names("classes"):
        glancer = glancer.learning(implied=binding.learned.implied | {"label_form"})
    return (
        glancer if glancer.offers and glancer.offers.protocol.is_told_size else meaning.with_coverage(glancer)
    )


def _anywhere(glancer: Glancer, seen: list[Glance]) -> tuple[list[Glance], list[Verdict]]:
    """It may take only a few of the small cases, or only large ones."""
    space, failures = glancer.space, list[Verdict]()
    recipes, rng = grid(space), Random(space.seed)
    larger = [each for n in (256, 1024, 4097) for each in sized.rung(space, rng, n)]
    for group in (
        smallest_first(space, recipes[:700]),
        recipes[700:],
        [*sized.roomy(space, rng, 40), *larger],
    ):
        for each in glancer.glances(group, failures):
            seen = [*seen[:20], each]
            if each.items:
                return seen, failures
    return seen, failures


def _with_protocol(glancer: Glancer, seen: list[Glance], asks_worker: bool) -> Glancer:
    binding, built, offers = glancer.binding, seen[0].built, seen[0].offers
    is_sampler = binding.wraps or any("Sampler" in base.__name__ for base in type(built).__mro__)
    if asks_worker and offers.protocol.is_given_to_loaders and not is_sampler:
        offers = offers_of(built, False, STREAM)
        glancer = replace(
            glancer.learning("it asks get_worker_info(), so it is a stream"), offers=offers, is_torchs=False
        )
    settings = _settings([each.built for each in seen], binding, offers.protocol.has_workers)
    note = ", ".join(f"{key}={value}" for key, value in settings.items())
    glancer = glancer.learning(note and f"it is built with {note}, which is allowed for", settings=settings)
    if offers.protocol.has_workers:
        return glancer.learning(real_workers=True)
    unused = [each.name for each in binding.everywhere if each.role is PERSISTENT]
    if offers.protocol.runs_in_workers:
        fresh = Probe(glancer.judge.setup, seen[0].case).build().name.value
        is_fixed = (
            attempt(deepcopy, fresh) is not None
        )  # a forked worker needs no copy, and a simulated one does
        implied = binding.learned.implied | {"num_workers"}
        return glancer.learning(implied=implied, real_workers=is_fixed, renamed=dict.fromkeys(unused))
    unused += [each.name for each in binding.everywhere if each.role is WORKERS]
    return glancer.learning(real_workers=False, renamed=dict.fromkeys(unused))


def _settings(built: list[Any], binding: Binding, is_loader: bool) -> dict[str, Any]:
    """What its factory fixes, as the object and the samplers inside it tell."""
    if inspect.isclass(binding.subject.factory) and not is_loader:
        return {}
    parts = [
        reached(each, way)
        for each in built
        for way in ("", ".sampler", ".batch_sampler", ".batch_sampler.sampler")
    ]
    keys = ("drop_last", "replacement", *("batch_size", "num_workers") * is_loader)
    found = {
        key: max((v for part in parts if isinstance(v := getattr(part, key, 0), int)), default=0)
        for key in keys
    }
    return {key: value for key, value in found.items() if value and key not in binding.roles}


def _with_ranks(glancer: Glancer, callers: dict[str, set[str]]) -> Glancer:
    """Many ask for their rank only to log. What counts is whether the answer changes what they yield."""
    binding = glancer.binding
    if binding.promises.process_group or binding.learned.group or binding.learned.environment:
        return glancer
    outside = {
        name: {each for each in files if not each.endswith("dataloader.py") or "/torch/" not in each}
        for name, files in callers.items()
    }
    ways = (
        [("group", ASKS_GROUP)] * any(outside.get(name) for name in _ASKING[1:4]) * ("torch" in sys.modules)
    )
    ways += [("environment", ASKS_ENVIRONMENT)] * ("RANK" in callers and "WORLD_SIZE" in callers)
    for way, note in ways:
        ranked = glancer.learning(note, **dict[str, Any]({way: True}))
        if _depends_on_rank(glancer, ranked):
            return ranked
        if way == "group":
            sys.modules["torch.distributed"].destroy_process_group() if sys.modules[
                "torch.distributed"
            ].is_initialized() else None
    return glancer


def _depends_on_rank(plain: Glancer, ranked: Glancer) -> bool:
    takes_rank = "world_size" in plain.binding.roles
    recipes = [each | {"world_size": 2} for each in ranked.recipes(6, "even")]
    trials = list(islice(ranked.cases(recipes), 3))
    unranked = [(each, recipe) for _, recipe in trials for each, _ in plain.cases([recipe])]
    alone = [(plain.steps(case, recipe, 1), plain.steps(case, recipe, 1)) for case, recipe in unranked]
    with listening("get_rank", "get_world_size") as callers:
        together = [ranked.steps(case, recipe, 1) for case, recipe in trials]
    own_file = getattr(
        sys.modules.get(getattr(plain.binding.subject.factory, "__module__", "")), "__file__", None
    )
    if not takes_rank and len(callers) == 2 and all(own_file in files for files in callers.values()):
        return True  # its own code asks for both, so it means to shard, whether or not it does
    return any(
        steps is None or (steps != one if one == again else len(rows_of(steps)) < 0.7 * len(rows_of(one)))
        for (one, again), steps in zip(alone, together, strict=False)
        if one
    )


def _yields_nothing(glancer: Glancer, seen: list[Glance]) -> Finding | None:
    def yields_something(probe: Probe) -> None:
        passes = [sampler.open().take(1) for sampler in probe.build_ranks()]
        probe.expect(sum(passes[1:], passes[0]), "no case that was tried yields a single row")

    glance = max(seen, key=lambda each: 24 <= each.case.n <= 300)
    finding = glancer.verdict(yields_something, glance.case, glance.recipe).finding
    cause = "What it yields is never filled, or a filter or a bound leaves nothing."
    return finding and replace(finding, cause=cause, learned=glancer.binding.learned)


def _hopeless(failures: list[Verdict], binding: Binding) -> Finding:
    crashes = [each.finding for each in failures if each.finding]
    reasons = Counter(each.reason for each in failures if each.reason)
    commonest = "".join(reason for reason, _ in reasons.most_common(1))
    if any("NotImplementedError" in each.message for each in crashes[:1]) or re.search(
        "NotImplementedError|abstract", commonest
    ):
        raise Unfinished("it is a base class: every case raises NotImplementedError")
    if not failures:
        raise CannotCheck("assume= rules out every configuration")
    example = crashes[0].message if crashes else commonest
    if all(_OUR_INPUTS.search(each.message) for each in crashes) and (crashes or "it reads" in commonest):
        raise CannotCheck(
            f"it needs more of its inputs than plain rows ({example}); "
            "write a factory that builds them from n, or name a sampler to wrap with inner="
        )
    is_stale = bool(
        re.search(r"TypeError: .*\(\) (takes|got an unexpected)|ImportError|ModuleNotFound", example)
    )
    guessed = [each for each in binding.parameters if each.source == "guessed"]
    if guessed and not is_stale:
        names = ", ".join(each.path for each in guessed)
        raise CannotCheck(
            f"no guess for {names} works, most often with: {example}. {to_paste(binding.subject, guessed)}"
        )
    if not crashes:
        detail = f", most often with: {commonest}" if commonest else ""
        raise CannotCheck(
            f"it refuses every configuration{detail}; give values that work with params=, or a factory"
        )
    finding = replace(crashes[0], learned=binding.learned)
    if all(f"{binding.reference}(" in each.lines[-1] for each in crashes):
        cause = "Its constructor always fails. It may be written for another release of a library."
        return replace(finding, message=f"it cannot be built at all: {finding.message}", cause=cause)
    return finding
