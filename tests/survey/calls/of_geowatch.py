from geowatch.tasks.rutgers_material_seg.datasets.tensor_containers import (
    PatchedBatchSampler,
    PatchedRandomSampler,
)

rows = PatchedRandomSampler(list(range(100)), num_samples=48)
list(rows)
list(PatchedBatchSampler(rows, batch_size=8, drop_last=False, num_batches=6))
