import torch
from wilds.common.data_loaders import GroupSampler

hospitals = torch.tensor([0, 1, 0, 2, 0, 1, 3, 0, 1, 2] * 10)
options = {"n_groups_per_batch": 2, "uniform_over_groups": True, "distinct_groups": True}
list(GroupSampler(group_ids=hospitals, batch_size=8, **options))
