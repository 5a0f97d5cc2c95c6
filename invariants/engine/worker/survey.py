"""A first look at a subject: the inputs that it takes, its protocol, and what it is trying to do."""

import inspect
import sys
from copy import deepcopy
from dataclasses import replace
from random import Random
from typing import Any

from ...cases import generated, sized
from ...cases.grid import grid, smallest_first
from ...cases.space import Recipe, Space
from ...errors import CannotCheck
from ...plain.passes import attempt
from ...probe.journal import Journal
from ...probe.probe import Probe
from ...probe.protocols import STREAM, offers_mask, offers_of, reached
from ...roles.options import PERSISTENT, WORKERS
from ...settings import Settings
from ...subjects.binding import Binding
from ..messages import Finding, Survey
from . import meaning
from .brief import shortened
from .counts import with_counts
from .covering import with_coverage
from .fitting import fitted, glances_with_items
from .glances import Glance, Glancer, listening
from .hopeless import verdict_on, yields_nothing
from .judge import Verdict
from .ranking import ASKING, with_ranks
from .reading import expect_rows_and_not_contents, with_plain_spelling, with_reader

SLOW_GLANCE = 0.003  # seconds, to build it and take its first items
# Worth importing once in the parent, and not in every worker.
HEAVY = ("numpy.ma", "numpy.random", "torch", "pandas", "torch.testing._internal.distributed.fake_pg")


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
        return shortened(verdict_on(failures, glancer.binding), glancer.judge.setup, needs_every_call=False)
    seen.sort(key=lambda each: not each.items)
    offers, built = seen[0].offers, seen[0].built
    if offers.protocol.no_passes and not binding.wraps:
        raise CannotCheck(
            f"it builds a {type(built).__name__}, which has none of __iter__, sample and n_batches, "
            "or __len__ and __getitem__"
        )
    if not offers.protocol.no_rows:
        if not seen[0].items and (finding := yields_nothing(glancer, seen)):
            return finding
        glancer = _studied(replace(glancer, offers=offers), seen) if seen[0].items else glancer
    binding, offers = glancer.binding, glancer.offers or offers
    imports = [name for name in HEAVY if name in sys.modules]
    is_sized = offers.protocol.is_told_size or binding.has_size
    has_mask = offers_mask(built, offers.protocol)
    is_slow = min(each.seconds for each in seen) > SLOW_GLANCE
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
    return generated.examples(generated.recipes(space, generated.MODEST), space.seed, 36)[::-1]


def _studied(glancer: Glancer, seen: list[Glance]) -> Glancer:
    with listening("get_worker_info", *ASKING) as callers:
        list(glancer.glances(each.recipe for each in seen[:2] if each.items))
    glancer = with_plain_spelling(with_reader(glancer, seen), seen)
    expect_rows_and_not_contents(glancer, seen[0])
    if (counted := with_counts(glancer)) is not glancer and (again := glances_with_items(counted)):
        glancer, seen = counted, again
    glancer = meaning.with_end(_with_protocol(glancer, seen, "get_worker_info" in callers), seen)
    glancer = with_ranks(meaning.with_true_roles(meaning.with_position(glancer, seen), seen), callers)
    binding = glancer.binding
    has_positions = "class_weights" in binding.roles or {"classes", "num_classes", "metainfo"} & {
        *(binding.learned.attributes or ())
    }
    if "labels" in binding.roles - binding.fixed and not has_positions and not binding.names("classes"):
        glancer = glancer.learning(implied=binding.learned.implied | {"label_form"})
    return glancer if glancer.offers and glancer.offers.protocol.is_told_size else with_coverage(glancer)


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
    keys = ("drop_last", "replacement", *(("batch_size", "num_workers") if is_loader else ()))
    found = {
        key: max((v for part in parts if isinstance(v := getattr(part, key, 0), int)), default=0)
        for key in keys
    }
    return {key: value for key, value in found.items() if value and key not in binding.roles}
