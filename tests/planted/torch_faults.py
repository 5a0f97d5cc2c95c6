"""Faults in the use of torch's generators and process group."""

import numpy as np
import torch

from .catalogue import planted
from .sound_torch import AgreesOnASeed, GroupSharded, TorchShuffled


@planted("reseed")
class GeneratorMadeOnce(TorchShuffled):
    """The generator is made at construction, so re-seeding before an epoch does nothing."""

    def __init__(self, data_source, generator=None):
        super().__init__(data_source, generator)
        self._generator = super().stream()

    def stream(self):
        return self._generator


@planted("independent-passes", severity="edge")
class GeneratorClearedAtPassEnd(TorchShuffled):
    """The generator is kept on the sampler and cleared when a pass ends, under any other still open."""

    def __iter__(self):
        self._generator = self.stream()
        rows = list(range(self.n))
        while rows:
            pick = int(torch.randint(len(rows), (), generator=self._generator, device=self._generator.device))
            rows[pick], rows[-1] = rows[-1], rows[pick]
            yield rows.pop()
        self._generator = None


@planted("global-rng")
class SeedsTorchGlobally(TorchShuffled):
    """`torch.manual_seed` returns a generator, but it is the global one."""

    def stream(self):
        return torch.manual_seed(self.draw_seed())


@planted("coverage", process_group=True, coverage="padded")
class ShardsByGlobalGenerator(GroupSharded):
    """The shuffle comes from torch's global generator, which differs from process to process."""

    def stream(self):
        return np.random.default_rng(int(torch.randint(2**62, ())))


@planted("equal-steps", process_group=True, coverage="padded", equal_steps=True)
class PadsByTheRemainder(GroupSharded):
    """It pads by the remainder instead of by what the remainder lacks."""

    def padded(self, rows):
        return np.resize(rows, self.n + self.n % self.world_size)


@planted("coverage", assume=lambda case: case.world_size < 3)
class BroadcastsAndIgnoresItsRank(AgreesOnASeed):
    """Only real ranks can show it, and nobody has asked for them."""

    def first(self):
        return 0


@planted("length", process_group=True, coverage="padded")
class LengthOfAllRanks(GroupSharded):
    """Each rank reports the length of the whole dataset."""

    def __len__(self):
        return self.n
