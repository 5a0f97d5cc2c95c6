import numpy as np
from hyperion.torch.data.embed_dataset import EmbedDataset
from hyperion.torch.data.weighted_embed_sampler import ClassWeightedEmbedSampler
from hyperion.torch.data.weighted_seq_sampler import ClassWeightedSeqSampler

speakers = np.repeat(np.arange(10), [4, 6, 8, 8, 10, 10, 12, 12, 14, 16])


class Utterances(EmbedDataset):
    """What the sampler asks of a FeatSeqDataset, which would open feature archives."""

    num_seqs, min_chunk_length, max_chunk_length, short_seq_exist = 100, 400, 400, False

    def __init__(self):
        super().__init__(np.zeros((100, 2)), speakers)
        self.seq_lengths = 400 + np.arange(100) * 37 % 500

    def get_random_chunk_length(self):
        return 400


list(ClassWeightedEmbedSampler(EmbedDataset(np.zeros((100, 2)), speakers), batch_size=8, num_egs_per_class=2))
list(ClassWeightedSeqSampler(Utterances(), batch_size=8, iters_per_epoch="auto", var_batch_size=False))
