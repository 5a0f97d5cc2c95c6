import json
from pathlib import Path
from tempfile import TemporaryDirectory

from matgl.graph.data import MGLDiskDataset, ShardBatchSampler

shards = [{"file": f"{place}.pt", "n": size} for place, size in enumerate([18, 18, 18, 18, 18, 10])]
manifest = {"format_version": 1, "backend": "pyg", "n": 100, "shard_size": 18, "shards": shards}
manifest |= {"precomputed": True, "include_ref_charge": False, "label_keys": ["energy"]}
with TemporaryDirectory() as folder:
    Path(folder, "metadata.json").write_text(json.dumps(manifest))
    for shard in shards:
        Path(folder, shard["file"]).touch()  # the sampler never opens one
    crystals = MGLDiskDataset(folder)
list(ShardBatchSampler(crystals, 4, shuffle=True, drop_last=False, seed=42))
