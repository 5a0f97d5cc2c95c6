import tempfile
from pathlib import Path

from openspeech.data.sampler import RandomSampler, SmartBatchingSampler


class Utterances:
    """Silent files of 16-bit samples, each of another length."""

    def __init__(self, folder, n):
        self.dataset_path, self.audio_paths = folder, [f"{row}.pcm" for row in range(n)]
        for row, name in enumerate(self.audio_paths):
            Path(folder, name).write_bytes(bytes(2 * (100 + row * 37 % 101)))

    def __len__(self):
        return len(self.audio_paths)

    def __getitem__(self, row):
        return self.audio_paths[row]


with tempfile.TemporaryDirectory() as folder:
    utterances = Utterances(folder, 100)
    list(RandomSampler(data_source=utterances, batch_size=8))
    list(SmartBatchingSampler(data_source=utterances, batch_size=8))
