from lerobot.datasets.sampler import EpisodeAwareSampler

starts, ends = [0, 22, 40, 71], [22, 40, 71, 100]
list(EpisodeAwareSampler(starts, ends, episode_indices_to_use=None, drop_n_last_frames=7, shuffle=True))
