import numpy as np
from super_gradients.dataset_interfaces import HasClassesInformation
from super_gradients.training.datasets.samplers.class_balanced_sampler import ClassBalancedSampler
from super_gradients.training.datasets.samplers.distributed_sampler_wrapper import DistributedSamplerWrapper
from super_gradients.training.datasets.samplers.repeated_augmentation_sampler import RepeatAugSampler
from torch.utils.data import RandomSampler


class Labelled(HasClassesInformation):
    def __len__(self):
        return 60

    def get_sample_classes_information(self, index):
        return np.eye(3, dtype=int)[(index > 40) + (index > 54)]

    def get_dataset_classes_information(self):
        return np.vstack([self.get_sample_classes_information(row) for row in range(len(self))])


list(RepeatAugSampler(list(range(600)), num_replicas=2, rank=0))
list(ClassBalancedSampler(dataset=Labelled()))
list(DistributedSamplerWrapper(RandomSampler(range(50)), num_replicas=2, rank=0))
