"""Judge how the mix of labels or sources moves through an epoch."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..contract.runs import RunContract
from ..recorder.contents import of_lines
from ..trace import layout
from ..trace.counting import distinct
from ..trace.feeds import SOURCE, FeedPass, FeedTrace
from ..trace.model import Numbers
from .verdicts import Passed, RunAnswer, Skipped, Undecided, Violation, judge, strongest
from .wording import in_epoch, plural

PARTS, BLOCKS = 8, 64  # an epoch's steps are cut into blocks, and the mix of each eighth is compared
FEWEST_STEPS = 32
MOST_LABELS, FEWEST_EACH = 2048, 8  # a field with more values, or with fewer rows of each, is no label
# A drift is large if this share of one part's rows must change to give another's mix, beyond chance.
LARGE_DRIFT = 0.2
# A drift is beyond chance if none of so many orders of the blocks has one as large.
ORDERS, ORDERS_AT_ONCE = 20_000, 250
FEWEST_LENGTHS = 8  # values of a field, for its rise or fall to be more than a few classes in turn
SORTED, JUMP = 0.75, 1 / 3  # of the blocks go one way, and one jumps back by this share of the whole range
MOST_CONFIRMED = 3  # epochs. So many drift by chance once in 1e13
SHARE_SLACK, ERRORS = 0.1, 5  # by which a promised share may be off: of it, and standard errors
FIRST_ROWS = 2**16  # that show whether a field is a label
_CAUSE = (
    "A shuffle buffer is small beside sorted data, or a source runs dry before the others. "
    "Shuffle the shards and the rows, or draw each source in proportion to what is left of it."
)


class Mix(NamedTuple):
    name: str  # of the field, or "source"
    labels: list[str]
    counts: NDArray[np.float64]  # of each label, in each block of steps

    def parts(self, n_parts: int = PARTS) -> NDArray[np.float64]:
        """Give each label's share of each part of the epoch."""
        counts = np.array([part.sum(0) for part in np.array_split(self.counts, n_parts)])
        shares: NDArray[np.float64] = counts / np.maximum(1, counts.sum(1, keepdims=True))
        return shares

    @property
    def shares(self) -> dict[str, float]:
        return dict(zip(self.labels, self.parts(1)[0].tolist(), strict=True))


@judge(
    "mixing",
    why="a model forgets the classes or sources that it has not seen for long, "
    "and its loss moves with the mix",
    fix=_CAUSE,
)
def mixing(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    """In a feed that shuffles, the mix of labels or sources is steady through an epoch. Batches of one class
    in random order pass."""
    epochs = [ranks for ranks in trace.by_epoch() if ranks[0].is_finished or not trace.is_running]
    if (
        contract.shares.value is not None
        and epochs
        and (answer := _of_shares(epochs[0], contract.shares.value))
    ):
        return answer
    if contract.order.value != "shuffled":
        return Skipped(contract.order.because)
    return strongest(_of_epochs(epochs))


def _of_epochs(epochs: list[list[FeedPass]]) -> Iterator[RunAnswer]:
    judged: dict[str, int] = {}
    drifting: dict[str, list[Violation | Undecided]] = {}
    for ranks in epochs:
        mixes = [mix for mix in mixes_of(ranks) if not _is_sorted_in_runs(mix)]
        if any(len(mix.counts) < FEWEST_STEPS for mix in mixes):
            yield Skipped(f"an epoch needs {FEWEST_STEPS} steps with labels for a drift to show")
            continue
        drifts = [_drift(mix, ranks) for mix in mixes]
        for mix, drift in zip(mixes, drifts, strict=True):
            judged[mix.name] = judged.get(mix.name, 0) + 1
            if drift:
                found = drifting.setdefault(mix.name, [])
                found.append(_doubted(drift) if not all(drifts) and _may_be_a_shard(mix) else drift)
                if len(found) == MOST_CONFIRMED:
                    yield found[0]
    # Each epoch is one more chance of a false alarm, so among many, one or two are not enough.
    yield from (found[0] for name, found in drifting.items() if 2 * len(found) >= judged[name])
    if judged:
        yield Passed(
            f"the mix of {' and '.join(judged)} is steady through {plural(max(judged.values()), 'epoch')}"
        )
    else:
        yield Skipped("its rows have no label or source")


def _is_sorted_in_runs(mix: Mix) -> bool:
    """Say whether a field of many values rises or falls again and again, as lengths do in sorted buckets."""
    if mix.name == "source" or len(mix.labels) < FEWEST_LENGTHS or len(mix.counts) < FEWEST_STEPS:
        return False
    means = mix.counts @ np.arange(len(mix.labels)) / mix.counts.sum(1)
    changes = np.diff(means) * np.sign(np.median(np.diff(means)))
    return bool(np.mean(changes > 0) >= SORTED and changes.min() < -JUMP * np.ptp(means))


def _may_be_a_shard(mix: Mix) -> bool:
    """Say whether each value of a field comes in one short span, as the number of a file does."""
    is_present = mix.counts > 0
    spans = len(is_present) - is_present[::-1].argmax(0) - is_present.argmax(0)
    return mix.name != "source" and bool(spans.max() <= len(is_present) / 2)


def _doubted(drift: Violation) -> Undecided:
    return Undecided(f"{drift.message}; another field is steady, so this may only name a shard", cause=_CAUSE)


def mixes_of(ranks: list[FeedPass]) -> Iterator[Mix]:
    """Give the mix of sources, and of each field that has few values, over all ranks."""
    first, n_steps = ranks[0], max(feed_pass.steps for feed_pass in ranks)
    columns = [(SOURCE, "source", list[str]())] * (SOURCE in first.columns)
    columns += [
        (field.column, f"field {field.name}", list(field.labels))
        for field in first.fields
        if field.kind in ("number", "key")
    ]
    for column, name, names in columns:
        own = first.columns[column]
        if len(distinct(own[:FIRST_ROWS])) > min(MOST_LABELS, len(own) * len(ranks) // FEWEST_EACH) + 1:
            continue
        found: dict[int, Any] = {}
        n_blocks = min(BLOCKS, n_steps // PARTS * PARTS) or n_steps
        for feed_pass in (
            feed_pass for feed_pass in ranks if column in feed_pass.columns and feed_pass.sizes is not None
        ):
            values = feed_pass.columns[column]
            blocks = np.repeat(np.arange(feed_pass.steps) * n_blocks // n_steps, feed_pass.sizes)  # type: ignore[arg-type]
            if not feed_pass.facts.has_loader:
                values = _without_echoes(values, feed_pass)
            labels = distinct(values)
            cells = np.bincount(
                np.searchsorted(labels, values) * n_blocks + blocks, minlength=len(labels) * n_blocks
            )
            for label, by_block in zip(labels.tolist(), cells.reshape(len(labels), n_blocks), strict=True):
                found[label] = found.get(label, 0) + by_block
        found.pop(0, None)  # rows that a dry run did not load
        if 1 < len(found) <= MOST_LABELS:
            values_seen = sorted(found)
            counts = np.array([found[label] for label in values_seen], np.float64).T
            texts = [_text(label, names) for label in values_seen]
            yield Mix(name, texts, counts[counts.sum(1) > 0])


def _without_echoes(values: Numbers, feed_pass: FeedPass) -> Numbers:
    """Blank each step that has the varied labels of the one before it, as a second call on a batch has."""
    assert feed_pass.sizes is not None
    steps = np.split(values, np.cumsum(feed_pass.sizes)[:-1])
    echoes = [np.array_equal(*pair) and len(distinct(pair[0])) > 2 for pair in pairwise(steps)]
    return np.where(np.repeat([False, *echoes], feed_pass.sizes), 0, values)


def _text(label: int, names: list[str]) -> str:
    if label <= len(names):
        return names[label - 1]
    return str(label - 1) if label <= layout.SMALL else _usual_labels().get(label, f"#{label & 0xFFFFF:05x}")


@cache
def _usual_labels() -> dict[int, str]:
    """Map the fingerprints of whole floats and of negative integers to their values."""
    lines = (np.arange(-MOST_LABELS, MOST_LABELS, dtype=float)[:, None], np.arange(-MOST_LABELS, 0)[:, None])
    return {int(mark): str(value) for own in lines for mark, (value,) in zip(of_lines(own), own, strict=True)}


def _spread(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give how far each part's mix lies from their mean, as a share of rows, for each order of blocks."""
    parts = counts.reshape(len(counts), PARTS, -1, counts.shape[-1]).sum(2)
    shares = parts / parts.sum(2, keepdims=True)
    distances: NDArray[np.float64] = np.abs(shares - shares.mean(1, keepdims=True)).sum(2) / 2
    return distances


def _drift(mix: Mix, ranks: list[FeedPass]) -> Violation | None:
    counts = mix.counts[: len(mix.counts) // PARTS * PARTS]
    shares = mix.parts()
    distances = np.abs(shares[:, None] - shares[None]).sum(2) / 2
    if distances.max() < LARGE_DRIFT:
        return None
    seen, generator = (_spread(counts[None]) ** 2).sum(), np.random.default_rng(0)
    for tried in range(0, ORDERS, ORDERS_AT_ONCE):
        orders = generator.permuted(np.tile(np.arange(len(counts)), (ORDERS_AT_ONCE, 1)), axis=1)
        spreads = _spread(counts[orders])
        if ((spreads**2).sum(1) >= seen).any() or (
            not tried and distances.max() - spreads.mean() < LARGE_DRIFT
        ):
            return None
    label = int(np.ptp(shares, axis=0).argmax())
    path = ", ".join(f"{share:.0%}" for share in shares[:, label])
    return Violation(
        f"{in_epoch(ranks[0])}the mix of {mix.name} drifts: "
        f"by eighths of the epoch, {mix.labels[label]} makes {path}",
        tuple(ranks),
        "drift",
        f"{distances.max():.0%} of the rows differ in kind between two parts of an epoch",
        float(distances.max()),
        _CAUSE,
        promise='order = "fixed"',
    )


def _of_shares(ranks: list[FeedPass], promised: object) -> RunAnswer:
    if not (mix := next(mixes_of(ranks), None)):
        return None
    fed, n_rows = mix.parts(1)[0], mix.counts.sum()
    due = np.ones(len(fed)) if promised == "balanced" else np.array(promised, np.float64)
    if len(due) != len(fed):
        return Violation(
            f"{len(due)} shares are promised, but {mix.name} has {len(fed)} values", tuple(ranks), "shares"
        )
    due /= due.sum()
    blocks = mix.counts / mix.counts.sum(1, keepdims=True)
    # Rows of one batch may be of one class, so the error is at least that of the blocks.
    error = np.maximum(np.sqrt(due * (1 - due) / n_rows), blocks.std(0) / np.sqrt(len(blocks)))
    excess = np.abs(fed - due) - SHARE_SLACK * due - ERRORS * error
    if excess[at := int(excess.argmax())] <= 0:
        return None
    message = (
        f"{mix.labels[at]} of {mix.name} makes {fed[at]:.1%} of the rows, where {due[at]:.1%} are promised"
    )
    return Violation(
        message,
        tuple(ranks),
        "shares",
        message,
        float(abs(fed[at] - due[at])),
        "The weights do not reach the sampler.",
    )
