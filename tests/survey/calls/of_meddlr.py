from meddlr.data.samplers.group_sampler import AlternatingGroupSampler, GroupSampler


class Slices:
    def __init__(self):
        self.examples = [
            {"matrix_size": 256 if row < 62 else 320, "is_unsupervised": row % 3 == 0} for row in range(100)
        ]

    def __len__(self):
        return len(self.examples)


options = {
    "batch_by": "matrix_size",
    "batch_size": 4,
    "as_batch_sampler": True,
    "drop_last": False,
    "seed": 1,
}
list(GroupSampler(Slices(), shuffle=True, **options))
list(AlternatingGroupSampler(Slices(), T_s=1, T_us=1, **options))
