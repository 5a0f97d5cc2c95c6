from lightning_fabric.utilities import distributed

from samplercheck.invariants import subject

DistributedSamplerWrapper = subject(
    distributed.DistributedSamplerWrapper,
    known={"independent-passes": "a second pass replaces the list of rows that the first is reading"},
)
