import multiprocessing
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

os.environ.setdefault("LITDATA_DISABLE_VERSION_CHECK", "1")  # it would ask the package index

import torch.distributed as dist
from litdata import StreamingDataLoader, StreamingDataset
from litdata.streaming import Cache

from samplercheck.invariants import subject

# Made on import, so that forked processes share it and the first process removes it at exit.
STORE = tempfile.TemporaryDirectory(prefix="litdata-rows-")


def write(folder, n):
    if dist.is_initialized():
        dist.destroy_process_group()  # or merge() would wait for the chunks of other ranks
    writer = Cache(folder, chunk_size=max(2, n // 16))
    for row in range(n):
        writer[row] = {"id": row}
    writer.done()
    writer.merge()


@cache
def chunks(n):
    folder = Path(STORE.name, str(n))
    if not folder.exists():
        draft = tempfile.mkdtemp(dir=STORE.name)
        writing = multiprocessing.get_context("fork").Process(target=write, args=(draft, n))
        writing.start()
        writing.join()
        with suppress(OSError):  # another process was first
            os.rename(draft, folder)
    return str(folder)


def make_loader(n, batch_size, seed, shuffle, num_workers):
    # The loader counts the epochs and holds the state, so the dataset is not used alone.
    rows = StreamingDataset(chunks(n), shuffle=shuffle, seed=seed, drop_last=False)
    return StreamingDataLoader(rows, batch_size=batch_size, num_workers=num_workers)


loader = subject(make_loader, known={"resume": "saved right after loading, it resumes with other rows"})
