import pandas as pd
from sidekit.nnet.xsets import SideSampler

speakers = pd.Series([speaker for speaker in range(10) for _ in range(6 + speaker)])
options = {"spk_count": 10, "examples_per_speaker": 2, "samples_per_speaker": 5, "batch_size": 8}
list(SideSampler(data_source=speakers, seed=42, rank=0, num_process=2, num_replicas=1, **options))
