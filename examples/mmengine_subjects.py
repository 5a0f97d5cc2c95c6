from mmengine import dataset

from samplercheck.invariants import subject

DefaultSampler = subject(dataset.DefaultSampler, process_group=True)
InfiniteSampler = subject(
    dataset.InfiniteSampler,
    process_group=True,
    length="endless",
    known={"abandoned-pass": "all passes share one stream, and the first that is dropped closes it"},
)
