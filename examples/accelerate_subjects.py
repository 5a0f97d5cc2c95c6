from accelerate import data_loader

from samplercheck.invariants import subject

OVERWRITES = "the generator that it is given is re-seeded from torch's global seed"

SeedableRandomSampler = subject(
    data_loader.SeedableRandomSampler, known={"reproducible": OVERWRITES, "seed-matters": OVERWRITES}
)
BatchSamplerShard = subject(
    data_loader.BatchSamplerShard,
    known={"length": "a rank whose share of the last batch is empty yields one batch less; held harmless"},
)
SkipBatchSampler = subject(
    data_loader.SkipBatchSampler,
    params={"skip_batches": [0, 2]},
    coverage="subset",
    known={"completes": "len() is negative where more batches are skipped than there are"},
)
