"""Pipelines of real libraries over files in the current folder, each sound and with a fault."""

import io
import json
import tarfile
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

SHARDS, ROWS = 12, 10  # in each


def write_files():
    for shard in range(SHARDS):
        texts = [f"text {shard}.{row}" + " more" * (row % 5) for row in range(ROWS)]
        Path(f"{shard:02}.jsonl").write_text("".join(json.dumps({"text": each}) + "\n" for each in texts))
        with tarfile.open(f"{shard:02}.tar", "w") as tar:
            for row, text in enumerate(texts):
                info = tarfile.TarInfo(f"{shard}-{row}.txt")
                info.size = len(text)
                tar.addfile(info, io.BytesIO(text.encode()))


def _padded(rows):
    return {"input_ids": pad_sequence([torch.tensor(each["input_ids"]) for each in rows], batch_first=True)}


def tokenized(rank, world_size, num_workers, seed):
    from datasets import load_dataset
    from datasets.distributed import split_dataset_by_node

    files = sorted(map(str, Path().glob("*.jsonl")))
    stream = load_dataset("json", data_files=files, split="train", streaming=True, cache_dir="cache")
    stream = split_dataset_by_node(stream.shuffle(seed, buffer_size=20), rank, world_size)
    stream = stream.map(lambda row: {"input_ids": list(row["text"].encode())})
    return DataLoader(stream, 5, collate_fn=_padded, num_workers=num_workers)


def tokenized_with_a_seed_for_each_rank(rank, world_size, num_workers, seed):
    return tokenized(rank, world_size, num_workers, seed + rank)


def shards(num_workers, **options):
    import webdataset as wds

    stream = (
        wds.WebDataset(f"{{00..{SHARDS - 1}}}.tar", shardshuffle=False, **options).decode().to_tuple("txt")
    )
    return DataLoader(stream, 5, num_workers=num_workers)


def tar_shards(num_workers):
    return shards(num_workers)


def tar_shards_in_every_worker(num_workers):
    return shards(num_workers, workersplitter=None)
