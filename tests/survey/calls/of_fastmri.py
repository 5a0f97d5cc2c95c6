from types import SimpleNamespace

from fastmri.data.volume_sampler import VolumeSampler


class Slices(SimpleNamespace):
    def __len__(self):
        return len(self.raw_samples)


slices = [(f"volume{volume}.h5", index, {}) for volume in range(12) for index in range(4 + volume % 3)]
list(VolumeSampler(Slices(raw_samples=slices), num_replicas=2, rank=0, shuffle=False))
