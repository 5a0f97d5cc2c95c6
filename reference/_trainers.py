"""What Lightning and accelerate do to a sampler: they shard it, and count its epochs and batches."""

from collections.abc import Mapping
from typing import Any, NoReturn


def sharding(callers: Mapping[str, Any]) -> str | None:
    """The trainer that deals this pass over several processes, if any does."""
    for name, owner in callers.items():
        kind = name.partition(".")[0]
        if kind == "BatchSamplerShard" and owner.num_processes > 1:
            return "accelerate"
        if kind == "DataLoaderDispatcher" and owner.state.num_processes > 1:
            return "accelerate"
        if kind.endswith("DistributedSamplerWrapper") and owner.num_replicas > 1:
            return "Lightning"
    return None


def refuse_second_sharding(trainer: str | None, num_replicas: int, unsharded: str) -> None:
    if trainer and num_replicas > 1:
        other = ", or pass use_distributed_sampler=False" if trainer == "Lightning" else ""
        raise ValueError(
            f"{trainer} shards this sampler a second time, which would lose rows; {unsharded}{other}"
        )


def resumed_by_lightning(callers: Mapping[str, Any]) -> tuple[int | None, int]:
    """The epoch that a resumed fit is about to train, and the batches of it that it counts as done.

    Lightning starts a loader's workers before it calls set_epoch.
    """
    starting = callers.get("_FitLoop.setup_data")
    fit: Any = starting or callers.get("_FitLoop.advance")
    if not getattr(fit, "is_resuming", False) or any(name.startswith("_EvaluationLoop") for name in callers):
        return None, 0
    epochs, batches = fit.epoch_progress.current, fit.epoch_loop.batch_progress
    is_inside = epochs.started > epochs.processed
    if is_inside and batches.is_last_batch and batches.total.completed < batches.total.processed:
        return epochs.processed + 1, 0  # saved on the last batch, from which it goes straight on
    if len(fit._combined_loader.flattened) > 1:  # the shorter ones cycle, so the count is not theirs
        return (epochs.processed if starting else None), 0
    return epochs.processed, batches.current.processed if is_inside and not batches.is_last_batch else 0


def refuse_unknown_epoch() -> NoReturn:
    raise ValueError(
        "the loader's state holds a count of batches but not their epoch; call set_epoch(saved_epoch) "
        "on the sampler, or on accelerate's loader, before iterating"
    )


def check_announcement(loader: Any, sampler: Any) -> None:
    """Refuse accelerate's own count of epochs, which starts at 0, for a loader that it has restored."""
    outer = loader.base_dataloader._index_sampler
    is_saved = outer is sampler or hasattr(outer, "state_dict") or "torchdata" in type(outer).__module__
    if getattr(loader.base_dataloader, "next_iter_state", None) and not is_saved:
        refuse_unknown_epoch()
