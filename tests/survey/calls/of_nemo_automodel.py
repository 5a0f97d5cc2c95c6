from nemo_automodel.components.datasets.diffusion.base_dataset import BaseMultiresolutionDataset
from nemo_automodel.components.datasets.diffusion.sampler import SequentialBucketSampler
from nemo_automodel.components.datasets.llm.length_grouped_sampler import LengthGroupedSampler
from nemo_automodel.components.datasets.llm.megatron.sampler import MegatronPretrainingSampler


class Images(BaseMultiresolutionDataset):
    def _load_metadata(self):
        sizes = [(512, 512)] * 45 + [(768, 512)] * 34 + [(512, 1024)] * 21
        return [{"crop_resolution": size, "aspect_ratio": size[0] / size[1]} for size in sizes]

    def __getitem__(self, row):
        return self.metadata[row]


list(SequentialBucketSampler(Images(""), base_batch_size=4, drop_last=True, seed=42, num_replicas=2, rank=0))
texts = [{"input_ids": [1] * (5 + row * 37 % 101)} for row in range(100)]
list(LengthGroupedSampler(dataset=texts, batch_size=4, seed=42, num_replicas=2, rank=0))
ranks = {"data_parallel_rank": 0, "data_parallel_size": 2}
list(MegatronPretrainingSampler(100, micro_batch_size=4, global_batch_size=16, drop_last=True, **ranks))
