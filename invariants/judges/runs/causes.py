"""Word the likely cause of a finding, in the terms of the user's framework."""

from collections.abc import Sequence

from ...trace.feeds import FeedPass
from ...trace.generators import GLOBAL
from ...trace.recordings import Facts

_SHARDS_ITSELF = {
    "lightning": "Lightning adds a DistributedSampler to whatever sampler is not one. "
    "Remove your own sharding, or pass use_distributed_sampler=False.",
    "accelerate": "accelerator.prepare() shards the loader. Remove your own sharding or DistributedSampler.",
    "transformers": "Trainer shards the data itself. Remove your own sharding or DistributedSampler.",
}
_SHARDS_NOTHING = {
    "lightning": "With use_distributed_sampler=False, the loader needs a DistributedSampler of its own.",
    "accelerate": "The loader did not go through accelerator.prepare().",
    "transformers": "get_train_dataloader() returns a loader that did not go through accelerator.prepare().",
}
_RESUMES = {
    "lightning": "Lightning restores only a loader that has state_dict(). Use StatefulDataLoader.",
    "accelerate": "Call loader.set_epoch(epoch), then accelerator.skip_first_batches(loader, steps_done).",
    "transformers": "Leave ignore_data_skip off, and keep the batch size, the accumulation and the ranks.",
}
RESTARTED = (
    "The loop makes a new iterator for each step or epoch, as next(iter(loader)) does, and leaves it early. "
    "Make one iterator and keep it, or reshuffle each time."
)
CYCLED = "itertools.cycle() or a list replays the first pass. Use `while True: yield from loader`."
OLD_COPY = "Persistent workers keep their first copy of the dataset. Shuffle in the sampler instead."
TAIL_DROPPED = "drop_last=True on an evaluation loader or its sampler. Keep the last batch."
DISCARDED = "The last window of accumulation is never stepped. Call optimizer.step() at the epoch's end too."
SUBSTITUTED = (
    "__getitem__ answers an error with another row, or many files have one content. "
    "Leave unreadable rows out of the dataset."
)
NOT_COLLATED = (
    "__getitem__ gives None for them, or collate_fn filters them out. Leave them out of the dataset."
)
RESEEDED = (
    "__getitem__ or a transform seeds it with a constant, so all rows get the same draws. Seed it only once."
)
REMADE = "Its seed is the same every time. Mix the index and the epoch into it, or make it only once."
CACHED = "Rows are cached after a random transform. Cache them before it."
SWALLOWED = "StopIteration is caught, and the loop goes on with the old batch. Make a new iterator there."
FETCHED_ONCE = "next() stands before the loop over the steps. Fetch a batch of this loader in each step."
ECHOED = "The batch is fetched before the loop that accumulates. Fetch one in each of its steps."
SLICED = "The loop slices each batch, as by rank where the sampler has already given each rank its share."
CLEARED = (
    "zero_grad() is called for every batch of an accumulation, or optimizer.step() stands after the loop. "
    "Clear the gradients only after a step."
)
FREED = "backward() stands after the loop, and so gets only the last batch's loss. Move it into the loop."
IN_PLACE = "__getitem__ or a transform works in place on the dataset's own row. Copy the row first."
LEFT_OUT = "A range stops short, a bucket is never yielded, or the tail is cut before the shuffle."
MISMAPPED = (
    "__getitem__ takes the index modulo too small a size, the keys of a cache collide, files are copies, "
    "or a transform makes different rows equal."
)
IGNORED_LIST = "__getitem__ passes its index on as it is. Look it up in the list first."
BROADCAST = "One batch is sent to every replica. Give each rank its own part of it, or its own loader."
OVERLAPPING = "The slice moves by one row. Begin each batch at step * batch_size."
FEW_WEIGHTS = (
    "WeightedRandomSampler takes one weight for each row of the loader's dataset, and not for each class."
)
DIVIDED_TWICE = "The stream takes a share, by rank or by worker, of what is already a share."
NOT_DIVIDED = "Each rank or worker goes through all of the stream. Give each its share."
PEERS_APART = "Tensor or pipeline peers shuffle with different seeds. Seed by the data-parallel rank alone."
STALE = "The step uses a variable from before the loop, in place of the loop's own batch."
NOT_COPIED = (
    "The step reads a buffer that no batch is copied into. A CUDA graph needs copy_(), and not a new tensor."
)
OVERWRITTEN = "The dataset fills one buffer for every row, and a batch holds views of it. Return a copy."
EXHAUSTED = "The dataset keeps one iterator or generator, which the first pass used up. Make it in __iter__."
SKIPS_ALONE = (
    "One rank skips a batch, as with `continue`. Let all ranks agree to skip, or give it a loss of 0."
)
SPENT = "One iterator, such as enumerate(loader), is made before the loop over the epochs. Make it inside."
USED_UP = "A generator is made before the loop over the epochs, and the first uses it up. Make it inside."
WRONG_LOADER = "The loop that trains, or the one that scores, is given the other one's loader."
SHORT_LENGTH = "__len__ counts batches, columns or classes, or is a constant. Return the number of rows."
SWAPPED_VIEWS = (
    "random.shuffle() swaps views of an array's or a tensor's rows, which overwrite each other. "
    "Index it by a permutation."
)
UNEQUAL = (
    "The ranks' shares make different numbers of batches. Pad or cut them to one length, "
    "or train inside DistributedDataParallel's join()."
)


def lost_or_repeated(feed_pass: FeedPass) -> str:
    if (n_unused := feed_pass.n_delivered - feed_pass.steps) > (not feed_pass.is_finished):
        return (
            f"{n_unused:,} of its batches were fetched, and never reached the model. "
            "The loop skips them, or a prefetcher overwrites its buffer."
        )
    return "A remainder, a bucket or a source is never yielded, or rows are drawn with replacement."


def same_ranks(facts: Facts) -> str:
    if not facts.has_loader:
        return (
            "Every rank chooses its batches with one seed or from one offset, or moves on by its own batch "
            "alone. Mix the rank into the first, and move on by the batches of all ranks."
        )
    if facts.is_stream:
        return "The stream does not take this rank's share. Split it by rank, as well as by worker."
    if facts.draws_freely:
        return "Every rank seeds the sampler alike. Mix the rank into its generator's seed."
    if facts.shards:
        return "Ranks give the sampler the same rank=, as with the local rank on several machines."
    usual = "The loader has no DistributedSampler, so each rank goes through all the data."
    return _SHARDS_NOTHING.get(facts.framework, usual)


def same_workers() -> str:
    return "Each worker runs its own copy of the stream. Split it by torch.utils.data.get_worker_info()."


def overlap(facts: Facts, each_has_all: bool, n_ranks: int) -> str:
    if n_ranks == 1:
        return f"{same_workers()} A shuffle before that needs one seed in all workers."
    if not facts.has_loader:
        return (
            "Ranks draw their batches with one seed, or shuffle with different seeds before they take "
            "their shares. Mix the rank into the seed of draws, and leave it out of that of a shuffle."
        )
    if each_has_all and not facts.is_stream:
        return same_ranks(facts)
    if facts.is_stream:
        return "Ranks or workers shuffle differently before they take their shares, or take no share at all."
    if facts.framework in ("accelerate", "transformers", "lightning"):
        return (
            "Each rank shuffles with a seed of its own before the data is divided, or from a global "
            "generator that dropout has moved on. Give the sampler a generator that all ranks seed alike."
        )
    return "Each rank shuffles with another seed before it takes its share, or the shares overlap."


def sharded_twice(facts: Facts, n_ranks: int) -> str:
    if (n_shares := max((count for count, _ in facts.shards), default=0)) > n_ranks:
        if facts.is_stream and facts.framework in _SHARDS_ITSELF:
            return _SHARDS_ITSELF[facts.framework]
        return (
            f"The sampler makes {n_shares} shares, "
            f"but only {n_ranks} of the ranks read theirs for one model. "
            "Give it the rank and the size of the data-parallel group alone."
        )
    usual = "The data is sharded twice: the dataset holds one rank's share, and the sampler divides it again."
    return _SHARDS_ITSELF.get(facts.framework, usual)


def one_order(passes: Sequence[FeedPass]) -> str:
    facts, epochs = passes[0].facts, {feed_pass.set_epoch for feed_pass in passes}
    if passes[-1].is_replay:
        return CYCLED
    if passes[-1].is_lap and not facts.is_stream:
        return (
            "One iterator goes through all epochs, and its sampler is not told the next epoch before "
            "workers draw from it. Advance the epoch where the sampler starts again."
        )
    if facts.is_stream and len(epochs) > 1 and facts.workers:
        return "set_epoch() changes the stream in the main process, but persistent workers keep their copy."
    if epochs - {None} and len(epochs) == 1:
        owner = facts.dataset if facts.is_stream else facts.samplers[-1]
        owner = next((name for name in facts.samplers if "DistributedSampler" in name), owner)
        return f"{owner}.set_epoch() was never called, or always with one number. Call it before each epoch."
    if len(epochs) > 1:
        return (
            "The epoch does not reach the shuffle's seed, or set_epoch() is called after the pass has begun."
        )
    if facts.is_stream and facts.has_loader:
        return "The stream is not told the epoch. Call its set_epoch(), or mix the epoch into its seed."
    return "The shuffle's generator is seeded with one number before each epoch. Mix the epoch into the seed."


def cloned(generator: str, across: list[str], facts: Facts) -> str:
    if generator not in GLOBAL:
        copied = "is copied into each worker as it is" if facts.workers else "has one seed everywhere"
        return f"{generator} {copied}. Seed it from the rank, the epoch and get_worker_info().seed."
    if across != ["ranks"]:
        return (
            f"The global generator of {generator} is seeded with a fixed number, in worker_init_fn, in "
            "__getitem__ or before each epoch. Derive the seed from torch.initial_seed()."
        )
    remedy = {
        "lightning": "Use seed_everything(seed, workers=True).",
        "accelerate": "Use set_seed(seed, device_specific=True).",
    }.get(facts.framework, "Add the rank to the seed, after the data has been split.")
    return f"Every rank seeds the global generator of {generator} alike. {remedy}"


def resumed(clause: str, facts: Facts) -> str:
    position = (
        "Save how many steps of the epoch were done, and not how many were prefetched. "
        "Skip exactly those, or use StatefulDataLoader."
    )
    return {
        "order": "The shuffle is not restored, or too many batches are skipped. Call set_epoch(epoch), or "
        "restore its generator's state, and skip just the steps that were done.",
        "old order": "The saved epoch is done again, or the shuffle's generator starts from its first value.",
        "replay": "The resumed run seeds as the first did. Save the generator's state, or mix the step in.",
        "short": "The epoch is counted wrongly, or batches are skipped in another than the broken one.",
        "ranks": "One rank's state is loaded on all. Save and load the loader's state for each rank.",
    }.get(clause, _RESUMES.get(facts.framework, position))
