import pandas as pd
from scimilarity.tiledb_data_models import scSampler

cells = pd.DataFrame({"sampling_weight": [1 / (1 + row % 4) for row in range(80)]})
list(scSampler(data_df=cells, batch_size=8, n_batches=10))
