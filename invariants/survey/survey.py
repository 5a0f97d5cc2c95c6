"""Take a first look at a subject, to learn its inputs, its protocol and what it is trying to do."""

import inspect
import sys
from copy import deepcopy
from dataclasses import replace
from random import Random
from typing import Any

from ..cases import generated, sized
from ..cases.grid import grid, smallest_first
from ..cases.space import Recipe, Space
from ..config.settings import Settings
from ..contract.settling import contract_of
from ..errors import CannotCheck
from ..probe.journal import Journal
from ..probe.probe import Probe
from ..probe.protocols import (
    STATE_METHODS,
    STREAM,
    expect_a_plain_set_epoch,
    needs_more_for_a_state,
    offers_mask,
    offers_of,
    reached,
)
from ..roles.options import PERSISTENT, WORKERS
from ..roles.role import OMITTED
from ..runtime.passes import attempt
from ..runtime.torch_private import FAKE_GROUP_MODULE
from ..search.messages import Finding, Survey, Unsuitable
from ..search.worker.runner import Verdict
from ..search.worker.trimming import trimmed
from ..subjects.advice import unfilled
from ..subjects.binding import Binding
from ..subjects.naming import REQUIRED
from . import behaviour
from .counts import with_counts, with_lengths_of_sources
from .example import with_example, with_likely_size
from .example.fields import without_unread_fields
from .example.intent import with_batch_shapes
from .example.shares import as_one_share, with_ranks_of_call
from .experiments import with_effects, with_modes, with_seeds, without_blind_guesses
from .failures import verdict_on, yields_nothing
from .inputs import fitted, runs_with_items
from .items import expect_a_size, expect_rows_and_not_contents, has_more_than_rows, with_reader
from .ranks import ASKING, with_constants, with_ranks
from .surveyor import Surveyor, TrialRun, listening
from .workers import DOES_NOT_SPLIT, SPLITS, splits_by_worker, with_faithful_workers

MOST_SMALL_TRIED = 700  # the grid covers every pair of options within so many
# Worth importing once in the parent, and not in every worker.
HEAVY = ("numpy.ma", "numpy.random", "torch", "pandas", FAKE_GROUP_MODULE)


def survey(
    binding: Binding, settings: Settings, journal: Journal, avoided: set[Any], needs_size: bool = True
) -> Survey | Finding:
    """Study a subject. Give a finding instead if every case crashes, or none yields a row."""
    surveyor = with_constants(Surveyor(binding, settings, journal, avoided))
    if "num_workers" in binding.roles:
        surveyor = surveyor.learning(real_workers=True)
    if binding.example:
        surveyor = with_likely_size(surveyor)
    # A sampler that hangs on every case should do so on the smallest.
    list(surveyor.trial_runs([{key: axis[0] for key, axis in surveyor.space.axes.items()}]))
    surveyor, seen, failures = fitted(surveyor)
    if not any(trial.items for trial in seen):
        seen, failures = _anywhere(surveyor, seen)
    if not any(trial.items for trial in seen):
        if blanks := [parameter for parameter in surveyor.binding.everywhere if parameter.is_unknown]:
            raise unfilled(binding.subject, blanks)
        if binding.example and seen:
            raise Unsuitable(binding.example.yields_nothing())
    if not seen:
        return trimmed(verdict_on(failures, surveyor.binding), surveyor.runner.setup)
    seen.sort(key=lambda trial: not trial.items)
    if not surveyor.binding.promises.next_epoch:
        expect_a_plain_set_epoch(seen[0].built, seen[0].offers)
    if binding.example:
        if (narrowed := without_unread_fields(surveyor, seen)).binding.learned.unread:
            surveyor, seen = narrowed, runs_with_items(narrowed) or seen
        surveyor = with_example(with_ranks_of_call(surveyor), seen)
        seen = runs_with_items(surveyor) or seen
    offers, built = seen[0].offers, seen[0].built
    surveyor = replace(surveyor, seconds_to_start=min(trial.seconds for trial in seen))
    if offers.protocol.no_passes and not binding.wraps:
        raise CannotCheck(
            f"it builds a {type(built).__name__}, which has none of __iter__, sample and n_batches, "
            "or __len__ and __getitem__"
        )
    if not offers.protocol.no_rows:
        if not seen[0].items and (finding := yields_nothing(surveyor, seen)):
            return finding
        surveyor = _studied(replace(surveyor, offers=offers), seen, needs_size) if seen[0].items else surveyor
    start = surveyor.binding.offset if surveyor.binding.learned.n_rows else None
    if start and binding.called_with(start) and start.name not in binding.learned.options:
        # What was learnt from the call's own passes was of the rest of an epoch.
        return survey(binding.learning(options={start.name: [0]}), settings, journal, avoided, needs_size)
    binding, offers = surveyor.binding, surveyor.offers or offers
    imports = [name for name in HEAVY if name in sys.modules]
    is_sized = offers.protocol.is_told_size or binding.has_size
    has_mask = offers_mask(built, offers.protocol)
    return Survey(
        binding.learned,
        offers,
        has_mask,
        surveyor.is_torchs,
        is_sized,
        surveyor.samples,
        grid(surveyor.space),
        _drawn(surveyor.space),
        imports,
        surveyor.seconds_to_start,
        _usual_contract(surveyor),
        bool(binding.learned.reader or binding.promises.rows) and has_more_than_rows(seen[0].items),
    )


def _usual_contract(surveyor: Surveyor) -> dict[str, Any]:
    """Give the contract of an ordinary run on two ranks, with each optional parameter at its default."""
    space = surveyor.space
    takers = space.binding.by_key.items()
    defaults = [key for key, own in takers if key != "n" and all(one.default is not REQUIRED for one in own)]
    ranks = {"world_size": 2} if "world_size" in space.free else {}
    recipes = surveyor.recipes(4, "ordinary") + surveyor.recipes(4, "even") + surveyor.recipes(8, "workers")
    optional = {key: OMITTED for key in defaults if key in space.free}
    switches = {key: key == "shuffle" for key in ("shuffle", "drop_last", "replacement") if key in space.free}
    firsts = {key: space.axes[key][0] for key in space.binding.fixed}
    cases = (space.case(space.mended(recipe | firsts | switches | optional | ranks)) for recipe in recipes)
    case = next(filter(None, cases), None)
    return contract_of(case).as_json() if case else {}


def _drawn(space: Space) -> list[Recipe]:
    return generated.examples(generated.recipes(space, generated.MODEST), space.seed, 36)[::-1]


def _studied(surveyor: Surveyor, seen: list[TrialRun], needs_size: bool) -> Surveyor:
    with listening("get_worker_info", *ASKING) as callers:
        list(surveyor.trial_runs(trial.recipe for trial in seen[:2] if trial.items))
    if surveyor.binding.learned.streams and "get_worker_info" not in callers:
        note = "it leaves the split by worker to the stream that it is given, which therefore makes it"
        surveyor = surveyor.learning(note, streams="split")
    if not surveyor.binding.learned.n_rows:  # or its example has settled how it is read
        surveyor = with_reader(surveyor, seen)
    expect_rows_and_not_contents(surveyor, seen[0])
    if (counted := with_counts(surveyor)) is not surveyor and (again := runs_with_items(counted)):
        surveyor, seen = counted, again
    if needs_size:
        expect_a_size(surveyor, seen[0])
    surveyor = _with_protocol(surveyor, seen, "get_worker_info" in callers)
    surveyor = with_ranks(with_lengths_of_sources(surveyor, seen), callers)
    surveyor = as_one_share(surveyor) if surveyor.binding.example else surveyor
    surveyor = with_faithful_workers(_with_contract(surveyor, seen), seen)
    binding = surveyor.binding
    # Labels must be 0, 1, 2 and so on where they are positions in a list of classes or of weights.
    are_positions = "class_weights" in binding.roles or binding.has_parameter("classes")
    are_positions |= bool({"classes", "num_classes", "metainfo"} & {*(binding.learned.attributes or ())})
    if "labels" in binding.roles - binding.fixed and not are_positions:
        surveyor = surveyor.learning(implied=binding.learned.implied | {"label_form"})
    return surveyor


def _with_contract(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """Make the experiments that the subject's contract rests on."""
    surveyor = behaviour.with_epoch_method(behaviour.with_end(with_seeds(surveyor), seen), seen)
    surveyor = behaviour.with_order(behaviour.without_own_flags(surveyor))
    surveyor = with_batch_shapes(surveyor) if surveyor.binding.example else surveyor
    if not seen[0].offers.protocol.is_told_size:
        surveyor = behaviour.with_partition(behaviour.with_ignored_roles(surveyor))
    surveyor = without_blind_guesses(with_modes(with_effects(surveyor)))
    return behaviour.with_cursor(behaviour.with_dropped_tail(surveyor))


def _anywhere(surveyor: Surveyor, seen: list[TrialRun]) -> tuple[list[TrialRun], list[Verdict]]:
    """Look further for a case that yields rows. It may take only a few small ones, or only large ones."""
    space, failures = surveyor.space, list[Verdict]()
    recipes, rng = grid(space), Random(space.seed)
    larger = [recipe for n in (256, 1024, 4097) for recipe in sized.rung(space, rng, n)]
    for group in (smallest_first(space, recipes[:MOST_SMALL_TRIED]), [*sized.roomy(space, rng, 40), *larger]):
        for trial in surveyor.trial_runs(group, failures):
            seen = [*seen[:20], trial]
            if trial.items:
                return seen, failures
    return seen, failures


def _with_protocol(surveyor: Surveyor, seen: list[TrialRun], asks_worker: bool) -> Surveyor:
    binding, built, offers = surveyor.binding, seen[0].built, seen[0].offers
    if asks_worker and offers.protocol.is_given_to_loaders:
        if splits_by_worker(surveyor, seen):
            offers = offers_of(built, False, STREAM)
            surveyor = replace(surveyor.learning(SPLITS), offers=offers, is_torchs=False)
        else:
            surveyor = surveyor.learning(DOES_NOT_SPLIT)
    for save, load in (pair for pair in STATE_METHODS if needs_more_for_a_state(built, pair)):
        surveyor = surveyor.learning(f"{save}() or {load}(state) needs more arguments, so no state is saved")
    settings = _settings([trial.built for trial in seen], binding, offers.protocol.has_workers)
    note = ", ".join(f"{key}={value}" for key, value in settings.items())
    surveyor = surveyor.learning(note and f"it is built with {note}, which is allowed for", settings=settings)
    if offers.protocol.has_workers:
        return surveyor.learning(real_workers=True)
    unused = [parameter.name for parameter in binding.everywhere if parameter.role is PERSISTENT]
    if offers.protocol.runs_in_workers:
        fresh = Probe(surveyor.runner.setup, seen[0].case).build().name.value
        is_fixed = attempt(deepcopy, fresh) is not None  # a simulated worker needs a copy of it
        implied = binding.learned.implied | {"num_workers"}
        return surveyor.learning(implied=implied, real_workers=is_fixed, renamed=dict.fromkeys(unused))
    unused += [parameter.name for parameter in binding.everywhere if parameter.role is WORKERS]
    return surveyor.learning(real_workers=False, renamed=dict.fromkeys(unused))


def _settings(built: list[Any], binding: Binding, is_loader: bool) -> dict[str, Any]:
    """Read the settings that a factory does not expose from the built object and the samplers inside it."""
    if inspect.isclass(binding.subject.factory) and not is_loader:
        return {}
    ways = ("", ".sampler", ".batch_sampler", ".batch_sampler.sampler")
    parts = [reached(instance, way) for instance in built for way in ways]
    keys = ("drop_last", "replacement", *(("batch_size", "num_workers") if is_loader else ()))
    values = {key: [getattr(part, key, 0) for part in parts] for key in keys}
    found = {key: max((one for one in values[key] if isinstance(one, int)), default=0) for key in keys}
    return {key: value for key, value in found.items() if value and key not in binding.roles}
