from f5_tts.model.dataset import CustomDataset, DynamicBatchSampler
from torch.utils.data import SequentialSampler

seconds = [1 + row * 37 % 101 / 10 for row in range(100)]
records = [
    {"audio_path": f"{row}.wav", "text": "la", "duration": each, "mel_spec": [[float(row)]]}
    for row, each in enumerate(seconds)
]
clips = CustomDataset(records, durations=seconds, preprocessed_mel=True)
sampler = DynamicBatchSampler(
    SequentialSampler(clips), 3200, max_samples=8, random_seed=666, drop_residual=False
)
sampler.set_epoch(0)
list(sampler)
