import torch
from relbench.modeling.loader import TimestampSampler

weeks = torch.tensor([0] * 45 + [1] * 35 + [2] * 20)
list(TimestampSampler(1_600_000_000 + 604_800 * weeks, 8))
