from mvector.data_utils.pk_sampler import PKSampler
from torch.utils.data import RandomSampler


class Utterances(list):
    @property
    def labels(self):
        return [row % 10 for row in self]


sampler = RandomSampler(Utterances(range(80)))
list(PKSampler(sampler=sampler, sample_per_id=4, batch_size=16, drop_last=True))
