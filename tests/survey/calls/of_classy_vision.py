from classy_vision.dataset.classy_video_dataset import MaxLengthClipSampler
from torch.utils.data import SequentialSampler

list(MaxLengthClipSampler(SequentialSampler(range(1000)), num_samples=64))
