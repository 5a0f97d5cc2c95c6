"""The trace of a recorded feed holds its rows, and the evidence that only a real run gives."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .layout import ADJOINS, PICKED
from .model import Numbers, Pass, Trace
from .recordings import Facts, Insides

TRAINING, EVALUATION, UNKNOWN = "training", "evaluation", "unknown"
# The columns of a pass. Each has a number for each row, and 0 where a fingerprint is not known.
INDEX, HELD, IDS, CONTENT, SOURCE = "index", "held content", "ids", "content", "source"
DROPPED = "dropped"  # 1 where the collate function left the row out
GRAMS, GRAM_STEPS = "n-grams", "steps of n-grams"  # these are not by row
GRAMS_DOWN, LAST_GRAMS, ANCHORS = "n-grams down the columns", "last n-grams", "anchors"
LABELS = "the order of their labels"  # is all that rows are known by, where noise changes their content
Partition = list[list[int]]  # of the ranks, into sets of replicas
Columns = Sequence[Mapping[str, Numbers]]  # of one epoch, on each rank


class Field(NamedTuple):
    column: str
    name: str
    kind: str  # "array" and "text" can identify a row; "number", "key" and "path" need not
    labels: Sequence[str] = ()  # the names of its values from 1 on, where they are known
    shape: tuple[int, ...] = ()  # of one row's, in the first batch


class Data(NamedTuple):
    """This says what a pass chooses its rows from."""

    dataset: int = 0  # alike where an index means the same row
    subset: Hashable = None
    may_be_shared: bool = False  # nothing showed whether another rank's dataset is the same


class Progress(NamedTuple):
    """This says how far a pass's process got."""

    backwards: int = 0
    has_exited: bool = True  # of its own accord, and with no error
    has_loaded: bool = False  # a state before it trained, so its first pass may be the rest of an epoch
    has_read: bool = False  # any file, which may have been a state too
    joins: bool = False
    is_dry_run: bool = False
    subsets: frozenset[tuple[int, int | None]] = frozenset()  # that it read: the dataset, and their size
    is_in_a_step: bool = False  # the last that it wrote is a call with gradients
    n_barriers: int = 0  # times that it called for all ranks to meet, or left its group
    is_at_a_barrier: bool = False  # that is the last that it did
    is_last_pass: bool = False  # this pass is its last
    has_asked_again: bool = False  # for a batch of this pass, when there was none


@dataclass(eq=False, slots=True)
class FeedPass(Pass):
    """This holds the steps of one epoch on one rank. In training, those are the steps that were learnt."""

    facts: Facts = field(default_factory=lambda: Facts("", 0, ""))
    columns: Mapping[str, Numbers] = field(default_factory=dict)
    fields: Sequence[Field] = ()
    data: Data = field(default_factory=Data)
    flags: Numbers | None = None  # of each step, as `layout` has them
    n_delivered: int = 0  # steps, whether or not they were trained on
    n_skipped: int = 0  # of those, at its start, that were only fetched
    first_step: int = 0  # of the pass that it is a part of, for the steps of its n-grams
    n_discarded: int = 0  # rows at its end whose gradients were cleared before any update
    n_cleared: int = 0  # steps all through it, of which the same is true
    n_freed: int = 0  # steps whose graph was freed before any backward pass
    altered: Sequence[int] = ()  # fingerprints that some rows had in the dataset, until they were fetched
    insides: Sequence[Insides] = ()
    n_reused: int = 0  # steps after its end that ask it for a batch, and may train on its last one
    n_kept: int = 0  # batches of other loaders that come while its only batch is trained on again and again
    n_echoes: int = 0  # steps that accumulate the batch before them once more
    n_learnt: int = 0  # steps of its whole pass that a backward pass followed
    n_spent: int = 0  # passes that are made over its iterator after its end, and so are empty
    n_idle: int = 0  # of those, the ones that stand between two evaluations
    n_rescored: int = 0  # evaluations that only repeat the first one after its last step
    has_items: bool = False  # its fields are those of the items, before they were collated
    n_empty_after: int = 0  # passes of its loader that followed it, of which none gave a batch
    is_stale: bool = False  # the model got one batch of its loader in every step, in place of its own
    n_passed_over: int = 0  # steps in which the model got only old inputs, which are none of its batches
    is_recognised: bool = False  # its batches were seen at the model, as the loader gave them
    is_one_tensor: bool = False  # it has no loader, and its batches are slices that follow each other
    is_as_held: bool = False  # its rows came just as the dataset holds them
    n_held: int = 0  # the rows of a column that its own came from, where len() of the dataset gives fewer
    is_lap: bool = False  # its iterator went on, and its ends are where rows began to come again
    draws_of_laps: str = ""  # what its draws did as its first batches came again, if it has no loader
    is_replay: bool = False  # its batches were kept from an earlier pass
    may_go_round: bool = False  # a cycle keeps its batches, and the loop goes on after its end
    set_epoch: int | None = None
    generators: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)  # their draws, by step
    inputs: Numbers | None = None  # signatures of what the model got in the first steps
    input_share: float = 1  # of a batch, that the model got
    progress: Progress = field(default_factory=Progress)

    @property
    def is_drawn_anew(self) -> bool:
        """Say whether it has no loader, and was seen to pick its second and third batch at random."""
        if self.facts.has_loader or self.is_lap or self.flags is None or len(self.flags) < 2:
            return False
        return bool((self.flags[1:3] & PICKED).all() and not (self.flags[1:3] & ADJOINS).all())


class Restart(NamedTuple):
    """This is a run that may go on from a checkpoint of an earlier one."""

    run: int
    earlier: int
    places: list[tuple[int, int]]  # the epoch and the steps of it that were done, in each reading
    is_exact: bool = True  # otherwise a thread read ahead or saved, and the places are a range
    has_saved: bool = True  # the earlier run wrote a checkpoint after its first steps
    has_empty_pass: bool = False  # a pass of the later run gave nothing, after its first


@dataclass(eq=False, slots=True)
class FeedTrace(Trace):
    passes: Sequence[FeedPass]
    identity: str = INDEX  # the column that its rows are from
    # The ways in which the ranks can be read as sets of replicas. With none, nothing showed their weights.
    replicas: Sequence[Partition] = ()
    communicates: bool = False  # the ranks call collectives as they train
    is_in_lockstep: bool = False  # and they call one in every step
    n_parts_inside: int = 1  # into which the model itself seems to divide one input among ranks
    same_inputs: Partition = field(default_factory=list)  # ranks whose models get just the same
    row_share: float = 1  # of a batch's rows, that reach a model on any rank
    batch_share: float = 1  # of the first batches that were fetched, that do so
    lacks_ranks: bool = False  # some wrote their trace elsewhere
    unfinished: Collection[int] = ()  # epochs that some rank has not got to
    is_noisy: bool = False  # randomness changes its rows, so that their content does not recur
    is_resumed: bool = False  # an earlier attempt is known
    was_scored_before: bool = False  # it holds an evaluation, of rows that an earlier round had too
    # Most is recorded at the start of a feed: the first epoch of training, and the evaluation's first round.
    first_trained: Columns = ()
    first_scored: Columns = ()
    trained_by_then: Sequence[FeedPass] = ()  # by another model, where that was the first to score these rows
    # The line of a loader that was never read, where one other was both trained on and scored.
    passed_over_loader: str = ""
    is_running: bool = False  # later steps may still come
    restarts: Sequence[Restart] = ()

    @property
    def facts(self) -> Facts:
        return self.passes[0].facts

    @property
    def is_unread(self) -> bool:
        """Say whether most rows of its first pass have neither an index nor a known content."""
        rows = self.passes[0].rows
        return bool(self.names and 2 * np.count_nonzero(rows < 0) > len(rows))

    def by_epoch(self, run: int | None = None) -> list[list[FeedPass]]:
        found: dict[tuple[int, int], list[FeedPass]] = {}
        for feed_pass in self.passes:
            if run in (None, feed_pass.run):
                found.setdefault((feed_pass.run, feed_pass.epoch), []).append(feed_pass)
        return [found[key] for key in sorted(found)]
