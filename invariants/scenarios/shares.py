"""Check over many passes the share of the draws that each row, class or source gets."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NoReturn

from ..cases.case import Case
from ..cases.searches import WEIGHED
from ..cases.space import of_case
from ..errors import CannotCheck
from ..judges.mixing import mixing
from ..probe.function import Function
from ..probe.handles import Steps
from ..probe.placement import observe
from ..probe.probe import Probe
from ..probe.record import Evidence
from ..probe.value import Value
from ..runtime.inputs import series
from ..runtime.passes import rows_of, show
from ..runtime.refusals import Refused
from ..runtime.statistics import (
    FEWEST_LATER,
    Deviation,
    after_source_ends,
    favoured_position,
    wrong_share,
)
from . import needs
from .reach import row_weights, trial_of
from .registry import invariant, judged_by


@invariant(
    "distribution",
    why="the model trains on another mix of classes or sources than the one that was asked for",
    fix="Weights are applied twice, rounded or multiplied by the size of a class or source. "
    "Under `uniform`, a hand-made shuffle is off by one.",
    needs=[
        needs.rows,
        needs.when(
            lambda binding: (
                binding.roles & {"weights", "class_weights", "shares"}
                or binding.promises.uniform
                or binding.promises.shares
            ),
            "it takes no weights, and declares neither shares= nor uniform=",
        ),
    ],
    _search=WEIGHED,
    _presumes=["well-formed"],
    _permitted_by="leaving out `uniform=`; `assume=` for weights that it is not meant for",
)
def distribution(probe: Probe) -> None:
    """Rows, classes or sources are drawn by the weights or shares given, or as `shares` promises, and weight
    zero never. Once a source runs out, the others keep their proportions. A shuffle is `uniform` where
    promised."""
    case = probe.case
    by_class = case.has("class_weights") and case.has("labels")
    is_weighted, is_measured = by_class or case.has("weights"), case.config.repeated
    if "indices" in probe.binding.roles and is_weighted:
        probe.skip("weights beside indices could belong to either")
    weights = (case.weights,) if case.has("weights") else (case.class_weights, case.labels)
    if has_zeros := is_weighted and not all(weights[0]):
        for epoch in observe(probe):
            for steps in epoch.passes:
                _expect_no_weightless_row(probe, steps, *weights)
    weighs_rows_of_classes = case.has("weights") and case.has("labels")
    has_shares = probe.promises.shares or case.has("shares") or (is_weighted and not weighs_rows_of_classes)
    is_uniform = not is_weighted and of_case("uniform", probe.promises.uniform, case)
    if is_measured and has_shares and (case.world_size == 1 or probe.promises.shares):
        if not _expect_shares(probe.scratch()) and not has_zeros:
            probe.skip("without replacement, only its first draw follows the weights")
    elif is_measured and is_uniform and case.allowed_rows:
        _expect_uniform(probe, case.allowed_rows)
    elif not has_zeros:
        probe.skip("it has no weights here, and uniform= does not hold")


def _expect_no_weightless_row(
    probe: Probe, steps: Steps, weights: list[float], labels: list[int] | None = None, context: str = ""
) -> None:
    for row in rows_of(steps.value):
        if type(row) is int and not weights[labels[row] if labels else row]:
            at = f"{probe.show('labels', probe.written(labels))}[row]" if labels else "row"
            weight = f"{probe.show('weights', probe.written(weights))}[{at}]"
            drawn = probe.show("weightless", f"[row for row in {steps.rows()} if {weight} == 0]")
            probe.fail(
                f"{drawn} == []", f"{context}row {row} has weight zero, and is drawn: {show(steps.value)}"
            )


def _expect_uniform(probe: Probe, rows: list[int]) -> None:
    if found := favoured_position(trial := trial_of(probe), rows):
        (at, row), seeds = found.of, f"range(1, {found.n_trials + 1})"
        there = probe.show("there", f"[rows_of({trial}(seed))[{at}] for seed in {seeds}]")
        message = f"row {row} stands at position {at} in {found.share:.1%} of {found.n_trials:,} passes"
        _fail_on_share(probe, there, row, found, 0, f"{message}, not {found.due:.1%}")


def _fail_on_share(
    probe: Probe, draws: Value[Any], value: Any, found: Deviation, limit: float, message: str, cause: str = ""
) -> NoReturn:
    """Fail the case. The script's limit lies half way between `limit` and what was seen."""
    share = probe.show("share", f"{draws}.count({value}) / len({draws})")
    limit = (limit + abs(found.share - found.due)) / 2
    probe.fail(f"abs({share} - {found.due:.4g}) < {limit:.4g}", message, Evidence(cause=cause))


def _group_text(probe: Probe, group_of: Any) -> str:
    """Write the expression by which a script finds the group of `row`."""
    if isinstance(group_of, range):
        return "row"
    if probe.case.has("sizes"):
        listed = (
            f"[source for source, size in enumerate({probe.written(probe.case.sizes)}) for _ in range(size)]"
        )
        return f"{probe.show('group_of', listed)}[row]"
    return f"{probe.show('labels', probe.written(group_of))}[row]"


def _share_in_words(noun: str, found: Deviation) -> str:
    due = f"{noun} {found.of} should get {found.due:.1%} of the draws"
    return f"{due}, and gets {found.share:.1%} of {found.n_draws:,}"


def _due(case: Case, group_of: Any) -> dict[int, float]:
    """Give each group's share of the draws."""
    promise, due = of_case("shares", case.binding.promises.shares, case), Counter[int]()
    present = sorted({group_of[row] for row in case.allowed_rows or ()})
    if promise is None:
        for row, weight in row_weights(case).items():
            due[group_of[row]] += weight  # type: ignore[assignment]
    elif isinstance(promise, str):
        due.update(present)
    else:
        groups = present if len(promise) == len(present) else range(len(promise))
        listed = promise if isinstance(promise, Mapping) else dict(zip(groups, promise, strict=True))
        if not set(present) <= listed.keys() or not sum(listed.values()) > 0:
            what = "classes or sources" if case.groups else "rows, since the subject takes no labels or sizes"
            raise CannotCheck(
                f"shares= gave {show(promise)}, but it must give a share for each of {len(present)} {what}"
            )
        due.update({group: listed[group] for group in present})
    return {group: round(float(share / due.total()), 6) for group, share in due.items()}


def _expect_shares(probe: Probe) -> bool:
    """Expect each row, class or source to get its share, and say whether that could be measured."""
    case, trial = probe.case, trial_of(probe)
    is_grouped = case.groups and (probe.promises.shares or not case.has("weights"))
    group_of = (case.groups if case.has("sizes") else case.labels) if is_grouped else range(case.n)
    shares = _due(case, group_of)
    noun = "row" if not is_grouped else "source" if case.has("sizes") else "class"
    passes = [rows_of(trial(seed)) for seed in range(1, 31)]
    if not all(passes) or not all(type(row) is int for rows in passes for row in rows):
        return False
    size, are_distinct = min(map(len, passes)), all(len(set(rows)) == len(rows) for rows in passes)
    is_of_groups = case.has("sizes") or probe.promises.shares
    # Without replacement only the first draw follows the weights, and chunks blur those of rows.
    if (size > 1 and are_distinct and not is_of_groups) or (case.chunk_size > 1 and not is_grouped):
        return False
    if size == 1 and all(rows == passes[0] for rows in passes):
        return False
    rounding = 0 if size == 1 else round(min(1 / size, 0.5) if not is_of_groups else len(shares) / size, 6)
    if is_of_groups and are_distinct and case.has("sizes"):
        # A source may run out, and the shares hold only until then.
        first = min(case.sizes)
        if not wrong_share(trial, group_of, shares, 1 / first, first):
            _expect_shares_of_the_rest(probe, trial, shares)
            return True
    if found := wrong_share(trial, group_of, shares, rounding):
        group, seeds = _group_text(probe, group_of), f"range(1, {found.n_trials + 1})"
        draws = probe.show("draws", f"[{group} for seed in {seeds} for row in rows_of({trial}(seed))]")
        message = _share_in_words(noun, found)
        _fail_on_share(probe, draws, found.of, found, 0.1 * found.due + rounding, message)
    return True


def _expect_shares_of_the_rest(probe: Probe, trial: Function, shares: dict[int, float]) -> None:
    """Expect the other sources to keep their proportions once one has run out."""
    sizes = probe.case.sizes
    ended = min(shares, key=lambda source: sizes[source] / max(shares[source], 1e-9))
    others = {source: due for source, due in shares.items() if source != ended and shares[ended] < 1}
    rest = {source: round(due / (1 - shares[ended]), 6) for source, due in others.items()}
    later = after_source_ends(trial, sizes, ended)
    if len(rest) > 1 and (found := wrong_share(later, probe.case.groups, rest, 1 / FEWEST_LATER)):
        group = _group_text(probe, probe.case.groups)

        def after_its_end(body: Probe, seed: Value[int]) -> Value[Any]:
            picks = body.show("picks", f"[{group} for row in rows_of({trial}({seed}))]")
            end = f"max((at + 1 for at, source in enumerate({picks}) if source == {ended}), default=0)"
            left = body.show("later", f"{picks}[{end}:]")
            return Value(f"{left}[: min(map({left}.count, {list(rest)}))]", body.record)

        picks_after, seeds = probe.define(after_its_end), f"range(1, {found.n_trials + 1})"
        draws = probe.show("draws", f"[source for seed in {seeds} for source in {picks_after}(seed)]")
        message = f"after source {ended} runs out, {_share_in_words('source', found)}"
        cause = "Its share goes to one other source, or weights are not rescaled. Draw by the shares left."
        _fail_on_share(probe, draws, found.of, found, 0.1 * found.due + 1 / FEWEST_LATER, message, cause)


@invariant(
    "weights-by-label",
    why="`1 / labels.value_counts()` is ordered by count, so each class gets another's weight",
    fix="`np.asarray` drops the index of a Series. Reindex it by the classes, or refuse it.",
    needs=[needs.rows, needs.role("class_weights"), needs.role("labels"), needs.package("pandas")],
    _presumes=["well-formed", "distribution"],
    _owns_crashes=True,
)
def weights_by_label(probe: Probe) -> None:
    """Class weights given as a labelled Series in another order go to the right classes, or are refused."""
    case = probe.case
    present = sorted({case.labels[row] for row in case.allowed_rows or ()}) if case.has("labels") else []
    if len(present) < 2 or not case.has("class_weights"):
        probe.skip("it needs two classes with weights")
    chosen, n_classes = present[-1], len(case.class_weights)
    weights = [float(label == chosen) for label in range(n_classes)]
    probe = probe.scratch(case.but(class_weights=weights))
    names = list(case.classes.categories if probe.binding.has_parameter("classes") else range(n_classes))
    in_order = dict(zip(names, weights, strict=True))
    plain = probe.scratch().build().full_pass()
    if any(type(row) is not int or case.labels[row] != chosen for row in rows_of(plain.value)):
        probe.skip("it draws classes of weight zero in any form")
    turned = {name: in_order[name] for name in names[1:] + names[:1]}
    try:
        sampler = probe.build(guard="may_refuse(Exception)", class_weights=probe.term(series, turned))
    except Refused:
        return  # refusing a Series keeps the invariant
    context = f"with class_weights=Series({turned}), "
    _expect_no_weightless_row(probe, sampler.full_pass(), weights, probe.case.labels, context)


@judged_by(mixing, needs=needs.real_data)
def steady_mix(probe: Probe) -> None:
    """`mixing` needs the labels of a whole real epoch, so generated cases only list it."""
    probe.skip(needs.NEEDS_REAL_DATA)
