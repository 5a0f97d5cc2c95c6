from types import SimpleNamespace

from mmtrack.datasets.samplers.quota_sampler import DistributedQuotaSampler
from mmtrack.datasets.samplers.video_sampler import DistributedVideoSampler, SOTVideoSampler


class Videos(SimpleNamespace):
    def __len__(self):
        return sum(self.num_frames_per_video)


counts = [4 + video % 3 for video in range(12)]
frames = [{"frame_id": frame} for count in counts for frame in range(count)]
videos = Videos(num_frames_per_video=counts, data_infos=frames)
list(DistributedQuotaSampler(videos, 40, 2, 0, replacement=False, seed=0))
list(SOTVideoSampler(videos))
list(DistributedVideoSampler(videos, 2, 0, shuffle=False))
