from types import SimpleNamespace

from stanza.models.depparse.data import DepparseBatchSampler
from stanza.models.pos.data import LengthLimitedBatchSampler

list(
    DepparseBatchSampler(
        SimpleNamespace(lengths=[1, 2, 3, 4, 5]),
        batch_size=3,
        eval_mode=False,
        sort_during_eval=False,
        min_length_to_batch_separately=None,
    )
)
sentences = [(SimpleNamespace(word=[0] * (1 + row * 5 % 9)), row) for row in range(12)]
list(LengthLimitedBatchSampler(sentences, batch_size=5, maximum_tokens=10))
