"""Make a chunk sampler a `batch_sampler` for torch's DataLoader."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from itertools import islice
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from ._checks import check_format, count, whole
from ._frameworks import Reader, check_ranks, counting_loader
from ._progress import History, Progress, Trackable
from ._windows import Rows

FORMAT = 2


class IndexBatches:
    """This yields each batch of its own copy of `sampler` as a list of indices."""

    def __init__(self, sampler: Any, n_obs: int) -> None:
        if not all(hasattr(sampler, name) for name in ("sample", "n_batches", "validate")):
            raise TypeError(f"sampler must have sample, n_batches and validate, got {sampler!r}")
        self._sampler, self._n_obs = deepcopy(sampler), whole("n_obs", n_obs)
        self._sampler.validate(n_obs)
        self._seeded, self._shards = getattr(sampler, "_seeded", True), getattr(sampler, "_world_size", 1)
        self._chosen: int | None = None  # by set_epoch, since the last pass began
        self._is_steered = False  # whether the user has ever chosen an epoch or loaded one
        self._loaded: Mapping[str, Any] | None = None  # the state that the last pass started from
        self._history = History()

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass. Without a call, each pass is the epoch after the last."""
        knows_epoch = self._chosen is not None or not getattr(self._sampler, "shuffle", True)
        if not counting_loader(self, knows_epoch) and self._history.choose(epoch):
            self._choose(epoch)
            self._chosen, self._is_steered = epoch, True

    @property
    def sampler(self) -> SimpleNamespace:
        """Lightning and accelerate look here for a batch sampler's set_epoch."""
        return SimpleNamespace(set_epoch=self.set_epoch)

    def __len__(self) -> int:
        return int(self._sampler.n_batches(self._n_obs))

    def __iter__(self) -> "BatchPass":
        return BatchPass(self)

    def __copy__(self) -> Self:
        return deepcopy(self)

    def _choose(self, epoch: int) -> None:
        if hasattr(self._sampler, "set_epoch"):
            self._sampler.set_epoch(epoch)


class BatchPass(Trackable, Iterator[list[int]]):
    """This yields the batches of one epoch, and saves and loads its position."""

    def __init__(self, owner: IndexBatches) -> None:
        self._owner, self._history = owner, History()
        self._requests: Any = None

    def __next__(self) -> list[int]:
        batch: list[int] = next(self._batches).tolist()
        self._history.passes[0].draw()
        return batch

    def state_dict(self) -> dict[str, Any]:
        """Return what the training loop has received, as plain JSON."""
        # Until it begins, a copy is asked, so that a later set_epoch still chooses this pass.
        requests = self._requests or deepcopy(self._owner._sampler).sample(self._owner._n_obs)
        position = sum(progress.start + progress.received() for progress in self._history.passes)
        # The requests are replayed from their start, since a batch can be in the middle of one.
        return {"format": FORMAT, "requests": requests._state_at(0), "position": position}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue the saved pass. The sampler's later passes follow on from it."""
        check_format(state, dict.fromkeys((1, FORMAT), ("requests", "position")))
        count(state, "position")
        vars(self).pop("_batches", None)
        self._begin(state)

    @cached_property
    def _batches(self) -> Iterator[Rows]:
        # Begun late: DataLoader makes iterators that it never uses, and they must not spend an epoch.
        if not self._history.passes:
            self._begin(None)
        owner, progress = self._owner, self._history.passes[0]
        if owner._loaded and owner._chosen == progress.epoch:  # it was kept in case this pass was dropped
            owner._chosen = None
            owner._choose(progress.epoch + 1)
        return islice(_rows_of_batches(self._requests), progress.start, None)

    def _begin(self, state: Mapping[str, Any] | None) -> None:
        owner, chosen, length = self._owner, self._owner._chosen, len(self._owner)
        reader = Reader(owner, self, [last.reader for last in owner._history.passes])
        for last in owner._history.passes:  # a look does not use up a loaded state
            if not state and last.is_look() and last.reader.loader and chosen in (None, last.epoch):
                state = owner._loaded
        trainer = check_ranks(owner._shards, "leave out the DistributedSampler", is_torch_sampler=False)
        if not owner._seeded and (trainer or (reader.cut_by_lightning and not state)):
            raise ValueError(
                "with rng=None each process has its own order, so sharding or resuming it would lose rows; "
                "pass the same rng on every rank, and in every launch"
            )
        if chosen is None and reader.fit_epoch is not None:
            owner._choose(reader.fit_epoch)
        elif reader.counter and not owner._is_steered:
            owner._choose(reader.count)
        requests, start = owner._sampler.sample(owner._n_obs), reader.cut_by_lightning
        owner._chosen = None
        if state:
            requests.load_state_dict(state["requests"])
            start, saved, owner._is_steered = state["position"], requests._stream[0], True
            if reader.fit_epoch is not None and reader.fit_epoch > saved:
                # Lightning has gone on to its next epoch, and would count an empty pass as that one.
                owner._choose(reader.fit_epoch)
                requests, start, state = owner._sampler.sample(owner._n_obs), 0, None
            elif chosen is not None and (chosen > saved or start >= length):
                # StatefulDataLoader hands a state on only when it is iterated, after the caller's set_epoch.
                owner._choose(chosen)
                owner._chosen = chosen
        epoch = getattr(requests, "_stream", [chosen or 0])[0]
        self._history.passes = owner._history.passes = [Progress(reader, epoch, start, length - start)]
        self._requests, owner._loaded = requests, state


def _rows_of_batches(requests: Any) -> Iterator[Rows]:
    for request in requests:
        rows = request["requests"]
        if not isinstance(rows, np.ndarray):
            rows = np.concatenate([np.arange(chunk.start, chunk.stop) for chunk in rows])
        for split in request["splits"]:
            yield rows[split]
