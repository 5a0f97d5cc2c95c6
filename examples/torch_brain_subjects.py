from torch.utils.data import RandomSampler
from torch_brain import samplers
from torch_brain.data import Interval

from samplercheck.invariants import subject

DistributedEvaluationSamplerWrapper = subject(samplers.DistributedEvaluationSamplerWrapper, coverage="exact")
evaluation_of_a_shuffle = subject(
    DistributedEvaluationSamplerWrapper,
    inner=lambda dataset: RandomSampler(dataset),
    known={"coverage": "each rank shuffles in its own way before it takes its share"},
)

intervals = [{"a": Interval(0.0, 0.5)}, {"a": Interval(0.0, 3.0), "b": Interval(1.0, 2.5)}]
windows = {
    "rows": lambda window: [(window.recording_id, window.start)],
    "params": {"sampling_intervals": intervals, "window_length": [0.1, 0.25]},
}
SequentialFixedWindowSampler = subject(samplers.SequentialFixedWindowSampler, **windows)
RandomFixedWindowSampler = subject(
    samplers.RandomFixedWindowSampler, known={"length": "rounding can leave out the last window"}, **windows
)
