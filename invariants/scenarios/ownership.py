"""Check that a sampler changes no object that is not its own."""

from contextlib import suppress
from typing import Any

from ..probe.handles import Sampler, Steps
from ..probe.probe import Probe
from ..probe.record import Crash
from ..probe.value import Value
from ..roles import ROLES
from ..runtime.passes import attempt, show
from ..runtime.refusals import Refused
from ..runtime.snapshots import (
    attributes,
    change_of,
    changed_names,
    frozen,
    generator_names,
    keep,
    scribbling,
    shared_parts,
)
from . import needs
from .comparing import (
    REPEATABLE,
    are_untouched,
    expect_as_twin,
    need_seed,
    next_pass,
    remembered,
    untouched_passes,
)
from .masks import other_masks
from .registry import invariant


@invariant(
    "no-aliasing",
    why="loaders prefetch, so a batch that is rewritten later reaches the model as other rows",
    fix="One buffer is refilled or reshuffled in place. Yield a new list or array each time.",
    needs=needs.passes,
    _permitted_by="`strict=False` for the strict clause",
)
def no_aliasing(probe: Probe) -> None:
    """Nothing that was yielded changes afterwards, in this pass or a later one. Strict: no two yields
    share memory, and editing one changes nothing else."""
    sampler = probe.build()
    kept = sampler.full_pass(probe.name_of(keep))
    _expect_as_yielded(probe, kept)
    sampler.set_epoch(1)
    kept += sampler.full_pass(probe.name_of(keep))
    _expect_as_yielded(probe, kept, "during the next pass, ")
    if not probe.promises.strict:
        return
    _expect_nothing_shared(probe, kept)
    edited = probe.build()
    passes = [next_pass(probe, edited, variant, probe.term(scribbling, edited.reader)) for variant in (1, 2)]
    if not are_untouched(probe, *passes):
        due = probe.let("untouched", untouched_passes(probe))
        for at, steps in enumerate(passes):
            expect_as_twin(probe, steps, due[at], "when yielded items are edited, a pass is {}, not {}")


def _expect_as_yielded(probe: Probe, kept: Steps, context: str = "") -> None:
    for at, (item, then) in enumerate(kept.value):
        if (now := frozen(item)) == then:
            continue
        if isinstance(then, dict) and isinstance(now, dict):
            change = f"changed after it was yielded: {change_of(changed_names(then, now)[0], then, now)}"
        else:
            change = f"was {show(then)} when it was yielded, and is {show(now)} later"
        yielded, later = probe.show("yielded", kept[at][1]), probe.show("later", f"frozen({kept[at][0]})")
        probe.fail(yielded == later, f"{context}item {at} {change}")


def _expect_nothing_shared(probe: Probe, kept: Steps) -> None:
    if found := shared_parts([item for item, _ in kept.value]):
        first, second, are_arrays = found
        one, other = (
            probe.show("part", f"{kept[at][0]}" + "".join(f"[{key!r}]" for key in keys))
            for at, *keys in (first, second)
        )
        condition = f"not np.shares_memory({one}, {other})" if are_arrays else f"{one} is not {other}"
        probe.fail(condition, f"items {first[0]} and {second[0]} share memory")


@invariant(
    "wrapped-unmodified",
    why="the caller goes on using its sampler, which now holds another seed or only a shard",
    fix="The wrapper assigns to the object that it was given. Copy it first.",
    needs=needs.when(lambda binding: binding.wraps, "it wraps nothing"),
    _permitted_by="`strict=False` for the strict clause",
    _owns_crashes=True,
)
def wrapped_unmodified(probe: Probe) -> None:
    """Wrapping, and asking the wrapper anything, leaves the caller's object as an untouched twin is:
    same public attributes, same next pass. Iterating the wrapper may advance its randomness but not
    change its configuration. Strict: not even that."""
    for iterates in (False, True):
        inner, twin = probe.build_inner(), probe.build_inner()
        now = probe.term(attributes, inner)
        before = probe.let("before", now)
        wrapper = probe.build(None, inner=inner.name)
        wrapper.validate()
        wrapper.length()
        lenient = iterates and not probe.promises.strict
        if iterates:
            wrapper.full_pass()
        doing = "iterating the wrapper" if iterates else "wrapping"
        if names := changed_names(before.value, after := now.value):
            own = _own_changes(probe, lenient)[0] + (generator_names(before.value) if lenient else [])
            for name in (changed for changed in names if changed not in own):
                message = f"{doing} changes the caller's {change_of(name, before.value, after)}"
                _fail_on_attribute(probe, inner, name, before, message)
        if lenient:
            length, untouched = inner.length(), twin.length()
            if length.value != untouched.value and _own_changes(probe, lenient)[1]:
                probe.expect_equal(length, untouched, doing + " changes the caller's length to {} from {}")
        elif probe.promises.length != "endless":
            message = f"after {doing}, the caller's next pass is {{}}, not {{}}"
            expect_as_twin(probe, next_pass(probe, inner), next_pass(probe, twin), message)


def _fail_on_attribute(probe: Probe, inner: Sampler, name: str, before: Value[Any], message: str) -> None:
    held = inner.name if name == "contents" else probe.term(getattr, inner, name, None)
    # The repr of a generator, or of most other objects, does not show what it holds.
    snapshot = f"pickle.dumps({held})" if " at 0x" in repr(held.value) else f"repr({held})"
    probe.record.rewrite(before, snapshot)
    probe.fail(before == probe.show("after", snapshot), message)


def _own_changes(probe: Probe, in_passes: bool) -> tuple[list[str], bool]:
    """Give the attributes that change when the object is used with no wrapper, and whether its length
    stays."""
    scratch = probe.scratch()
    alone = scratch.build_inner()
    now = scratch.term(attributes, alone)
    changes = scratch.term(changed_names, scratch.let("before", now), now)
    lengths, names = {alone.length().value}, set(changes.value)
    for epoch in range(1, 7 if in_passes else 1):
        opened = alone.open()
        opened.take(1)
        names.update(changes.value)
        opened.rest()
        alone.set_epoch(epoch)
        names.update(changes.value)
        lengths.add(alone.length().value)
    return sorted(names), len(lengths) == 1


@invariant(
    "inputs-unmodified",
    why="the dataset and the metrics share those labels and weights, and no longer line up with the rows",
    fix="An input is shuffled, sorted or normalised in place. Copy it; `np.asarray` does not.",
    needs=needs.when(
        lambda binding: any(
            parameter.form.is_input for level in binding.levels for parameter in level.parameters
        ),
        "it takes no labels, weights, lengths, indices or data",
    ),
    _permitted_by="`strict=False` for the strict clause",
)
def inputs_unmodified(probe: Probe) -> None:
    """Labels, weights, lengths, indices and data are as the caller gave them. Strict: the caller's
    later edits do not reach in."""
    _expect_inputs_kept(probe, "")
    # An array can be edited through a view where a list would have been copied. Not all samplers take one.
    may_be_arrays = any(ROLES[key].containers[1:] for key in probe.binding.roles)
    if may_be_arrays and probe.binding.learned.container == "list":
        with suppress(Crash, Refused):
            _expect_inputs_kept(probe.scratch(), "array")


def _expect_inputs_kept(probe: Probe, container: str) -> None:
    probe.seed_globals()
    call = probe.prepare(container=container)
    befores = {name: probe.let("before", probe.term(frozen, given)) for name, given in call.inputs.items()}

    def expect_unchanged() -> None:
        for name, before in befores.items():
            if (now := frozen((given := call.inputs[name]).value)) != before.value:
                how = "" if probe.binding.keeps_objects else f" from {show(before.value)} to {show(now)}"
                message = f"the sampler changes the caller's {name}{how}"
                snapshot = f"repr(list({given}))"
                probe.record.rewrite(before, snapshot)
                probe.fail(before == probe.show("after", snapshot), message)

    sampler = probe.build(None, call)
    for epoch in (1, 2):
        expect_unchanged()
        sampler.length()
        sampler.full_pass(probe.term(scribbling, sampler.reader) if probe.promises.strict else None)
        sampler.set_epoch(epoch)
    expect_unchanged()
    if probe.promises.strict:
        edited = probe.build(container=container)
        for value in edited.call.inputs.values():
            probe.record.run(f"for at in range(len({value})): {value}[at] = {value}[-1]", is_own_code=True)
        if not are_untouched(probe, steps := next_pass(probe, edited)):
            message = "after the caller edits its inputs, a pass is {}, not {}"
            expect_as_twin(probe, steps, next_pass(probe, probe.build(container=container)), message)


@invariant(
    "copies-independent",
    why="workers, checkpoints and wrappers all copy samplers, and expect the same passes from the copy",
    fix="`__getstate__` or `__deepcopy__` drops or shares the generator or the epoch. Copy all state.",
    needs=[
        needs.passes,
        needs.an_object,
        lambda facts: "a loader is not copied" if facts.adapter.has_workers else None,
    ],
    _presumes=REPEATABLE,
    _permitted_by="`strict=False` for the strict clause",
    _owns_crashes=True,
)
def copies_independent(probe: Probe) -> None:
    """A deep copy or pickle, where it can be made, continues as the original would, and neither
    disturbs the other. Strict: a shallow copy does too, or is refused."""
    need_seed(probe)
    ways = ("deepcopy", "pickle", *(["copy"] if probe.promises.strict else []))
    if not sum(_expect_independent_copies(probe.scratch(), way) for way in ways):
        probe.skip("it cannot be copied")


def _after_one_epoch(probe: Probe) -> Sampler:
    sampler = probe.build()
    sampler.full_pass()
    sampler.set_epoch(3)
    return sampler


def _uncopied(probe: Probe) -> Steps:
    return next_pass(probe, _after_one_epoch(probe))


def _expect_independent_copies(probe: Probe, way: str) -> bool:
    """Expect a copy and its original to run apart. Say whether it can be copied so."""

    def expect_unchanged(sampler: Sampler, message: str) -> None:
        if (steps := next_pass(probe, sampler)).value != expected:
            probe.expect_equal(steps, _uncopied(probe), message)

    expected, original = remembered(probe, _uncopied, probe.rank), _after_one_epoch(probe)
    probe.seed_globals(1)  # a sampler that holds a global generator takes its state along
    try:
        early, late = original.copy(way), original.copy(way)
    except Refused:
        return False
    expect_unchanged(early, f"a {way} yields {{}} where the original would yield {{}}")
    early.set_epoch(5)
    for mask in other_masks(probe)[:1]:
        early.try_mask(mask)
    if hasattr(early.name.value, "__setitem__") and (early.length().value or 0) > 1:
        probe.call(attempt, early.name.attribute("__setitem__"), 0, early.name[1])
    expect_unchanged(original, f"after its {way} is used, the original yields {{}}, not {{}}")
    expect_unchanged(late, f"after the original is used, its {way} yields {{}}, not {{}}")
    return True
