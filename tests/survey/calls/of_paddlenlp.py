from paddlenlp.data.sampler import SamplerHelper
from paddlenlp.utils.batch_sampler import DistributedBatchSampler


class Reviews:
    """It has no __iter__, or SamplerHelper would yield its items in place of their indices."""

    def __len__(self):
        return 100

    def __getitem__(self, row):
        return [row] * (2 + row % 5), row % 2


list(SamplerHelper(Reviews()))
list(DistributedBatchSampler(Reviews(), batch_size=8, num_replicas=2, rank=0, shuffle=False, drop_last=True))
