import tempfile
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path

import webdataset as wds

from samplercheck.invariants import subject

# Made on import, so that forked processes share it and the first process removes it at exit.
STORE = tempfile.TemporaryDirectory(prefix="webdataset-rows-")


@cache
def shards(n):
    folder = Path(STORE.name, str(n))
    if not folder.exists():
        draft, count = Path(tempfile.mkdtemp(dir=STORE.name)), min(n, 8)
        for shard in range(count):
            with wds.TarWriter(str(draft / f"{shard}.tar")) as writer:
                for row in range(shard * n // count, (shard + 1) * n // count):
                    writer.write({"__key__": str(row), "txt": str(row)})
        with suppress(OSError):  # another process was first
            draft.rename(folder)
    return tuple(sorted(map(str, folder.iterdir())))


def of_rank(rank, world_size, urls):
    return islice(urls, rank, None, world_size)


def row_of(sample):
    return {"id": int(sample["txt"])}


def make_stream(n, rank, world_size):
    splitter = partial(of_rank, rank, world_size)
    # A worker with no shard is no error here.
    samples = wds.WebDataset(list(shards(n)), shardshuffle=False, nodesplitter=splitter, empty_check=False)
    return samples.map(row_of)


def make_shuffled_loader(n, batch_size, seed, drop_last, rank, world_size, num_workers):
    pipeline = wds.DataPipeline(
        wds.SimpleShardList(list(shards(n))),
        wds.detshuffle(bufsize=8, initial=8, seed=seed),
        partial(of_rank, rank, world_size),
        wds.split_by_worker,
        wds.tarfile_to_samples(),
        wds.detshuffle(bufsize=64, initial=64, seed=seed),
        wds.map(row_of),
    )
    # detshuffle counts its own epochs, so the workers must outlive each one.
    return wds.WebLoader(
        pipeline,
        batch_size=batch_size,
        drop_last=drop_last,
        num_workers=num_workers,
        persistent_workers=num_workers > 0,
    )


stream = subject(make_stream)
shuffled_loader = subject(
    make_shuffled_loader, known={"equal-steps": "ranks get whole shards, and not as many each"}
)
