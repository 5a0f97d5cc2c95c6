from fastreid.data.samplers.data_sampler import InferenceSampler, TrainingSampler
from fastreid.data.samplers.imbalance_sampler import ImbalancedDatasetSampler
from fastreid.data.samplers.triplet_sampler import NaiveIdentitySampler

images = [(f"{row}.jpg", f"person {row % 11 % 8}", row % 2) for row in range(66)]
next(iter(TrainingSampler(5)))
list(InferenceSampler(len(images)))
next(iter(NaiveIdentitySampler(images, 16, 4)))
next(iter(ImbalancedDatasetSampler(images)))
