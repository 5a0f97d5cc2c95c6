from rslearn.train.data_module import DistributedPerDatasetBatchSampler


class Tasks:
    """Two datasets end to end, with the range of rows that each has."""

    def __init__(self):
        self.datasets = {"crops": list(range(60)), "ships": list(range(40))}
        self.buckets = {"crops": range(60), "ships": range(60, 100)}

    def __len__(self):
        return 100

    def __getitem__(self, row):
        return range(100)[row]


sampler = DistributedPerDatasetBatchSampler(
    multi_dataset=Tasks(),
    batch_sizes={"crops": 4, "ships": 8},
    shuffle=True,
    num_replicas=2,
    rank=0,
    sample_mode="random_cycle",
    refill_batches=False,
    per_dataset_patch_limit=None,
    steps_per_dataset=None,
)
list(sampler)
