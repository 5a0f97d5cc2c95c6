from texar.torch.data.data.data_base import DatasetBase, SequenceDataSource
from texar.torch.data.data.sampler import RandomSampler, SequentialSampler


class Sentences(DatasetBase):
    def process(self, raw_example):
        return raw_example.split()


sentences = Sentences(SequenceDataSource([f"line {row}" for row in range(100)]), {"batch_size": 8})
list(iter(SequentialSampler(sentences)))
list(iter(RandomSampler(sentences)))
