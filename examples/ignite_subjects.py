from ignite.distributed import auto

from samplercheck.invariants import subject

DistributedProxySampler = subject(
    auto.DistributedProxySampler,
    known={
        "global-rng": "each pass calls torch.manual_seed(epoch), so that ranks agree",
        "epochs": "set_epoch does not reach the wrapped sampler",
    },
)
