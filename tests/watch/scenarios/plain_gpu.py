"""Training on a GPU. Inside `never_waiting`, torch raises at any call that waits for the device."""

import os
from contextlib import contextmanager

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, DistributedSampler
from toys import BATCH, Points, place, seeded, weights_of

from samplercheck import watched


@contextmanager
def never_waiting():
    torch.cuda.set_sync_debug_mode("error")
    yield
    torch.cuda.set_sync_debug_mode("default")


def model_and_optimizer():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 64), nn.ReLU(), nn.Linear(64, 2)).cuda()
    return model, torch.optim.SGD(model.parameters(), 0.01)


def moved(loader):
    return ({key: value.cuda(non_blocking=True) for key, value in batch.items()} for batch in loader)


def prefetched(loader):
    side, held = torch.cuda.Stream(), None
    for batch in loader:
        with torch.cuda.stream(side):
            following = {key: value.cuda(non_blocking=True) for key, value in batch.items()}
        if held:
            yield held
        torch.cuda.current_stream().wait_stream(side)
        held = following
        for value in held.values():
            value.record_stream(torch.cuda.current_stream())
    yield held


def on_a_loader(how, is_stuck=False):
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    (net, optimizer), data = model_and_optimizer(), Points(320)
    model = net if how == "graphed" else nn.parallel.DistributedDataParallel(net)
    model = torch.compile(model) if how == "compiled" else model
    loader = DataLoader(data, BATCH, sampler=DistributedSampler(data), num_workers=2, pin_memory=True)
    static = {key: value.cuda() for key, value in data[:BATCH].items()}

    def step(batch):
        x = batch["x"]
        logits = checkpoint(model, x, use_reentrant=False) if how == "checkpointed" else model(x)
        nn.functional.cross_entropy(logits, batch["labels"]).backward()
        optimizer.step()
        optimizer.zero_grad()

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step(static)
    torch.cuda.synchronize()
    if how == "graphed":
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            step(static)
    for epoch in range(2):
        loader.sampler.set_epoch(0 if is_stuck else epoch)
        with never_waiting():
            for batch in watched(prefetched(loader)) if how == "prefetched" else moved(loader):
                if how == "graphed":
                    for key, value in batch.items():
                        static[key].copy_(value)
                    graph.replay()
                else:
                    step(batch)
    with torch.no_grad():
        for batch in moved(DataLoader(Points(48, seed=1), BATCH, pin_memory=True)):
            net(batch["x"])
    return weights_of(net.cpu())


def on_tokens(first_scored):
    """The corpus lies on the device, and evaluation cuts it elsewhere than training."""
    corpus = torch.randint(5000, (1000 * 64,), generator=seeded(0)).cuda()
    model = nn.Embedding(5000, 8).cuda().bfloat16()
    optimizer, rows = torch.optim.SGD(model.parameters(), 0.1), corpus.view(-1, 64)
    orders = [torch.randperm(900, device="cuda") for _ in range(2)]
    with never_waiting():
        for chosen in torch.cat(orders).split(10):
            model(rows[chosen]).sum().backward()
            optimizer.step()
        with torch.no_grad():
            for tokens in corpus[first_scored * 64 + 27 :][: 96 * 64].view(-1, 8, 64):
                model(tokens)


def averaged_by_hand(is_sharded):
    (model, optimizer), data = model_and_optimizer(), Points(320)
    sampler = DistributedSampler(data, *(place()[::-1] if is_sharded else (1, 0)))
    for batch in moved(DataLoader(data, BATCH, sampler=sampler, pin_memory=True)):
        optimizer.zero_grad()
        model(batch["x"]).sum().backward()
        for weight in model.parameters():
            dist.all_reduce(weight.grad)
        optimizer.step()


def resumed(done=0):
    """It reads a batch ahead, and its checkpoint is written where no file is seen."""
    (model, optimizer), data = model_and_optimizer(), Points(320)
    if done:
        with os.popen("cat state") as pipe:
            model.load_state_dict({key: torch.tensor(value) for key, value in eval(pipe.read()).items()})
    order = list(DistributedSampler(data, 1, 0))[done * BATCH :]
    for step, batch in enumerate(prefetched(DataLoader(data, BATCH, sampler=order, pin_memory=True)), 1):
        optimizer.zero_grad()
        model(batch["x"]).square().mean().backward()
        optimizer.step()
        if step == 10 and not done:
            with os.popen("cat > state", "w") as pipe:
                pipe.write(repr({key: value.tolist() for key, value in model.state_dict().items()}))


def join_by_nccl():
    """NCCL lets ranks share a GPU only if it takes them for different hosts, which then talk on loopback."""
    rank, world_size = place()
    dist.destroy_process_group()
    os.environ.update(NCCL_HOSTID=str(rank), NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", LOCAL_RANK="0")
    torch.cuda.set_device(0)
    dist.init_process_group("nccl", f"file://{os.getcwd()}/nccl", rank=rank, world_size=world_size)


def over_nccl(wrapper, is_sharded):
    join_by_nccl()
    (net, _), data = model_and_optimizer(), Points(160)
    model = {
        "ddp": nn.parallel.DistributedDataParallel,
        "fsdp": FullyShardedDataParallel,
        "fsdp2": fully_shard,
    }[wrapper](net)
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, fused=True)
    sampler = DistributedSampler(data, *(place()[::-1] if is_sharded else (1, 0)))
    for epoch in range(2):
        sampler.set_epoch(epoch)
        for batch in moved(DataLoader(data, BATCH, sampler=sampler, pin_memory=True)):
            with torch.autocast("cuda", torch.bfloat16):
                nn.functional.cross_entropy(model(batch["x"]), batch["labels"]).backward()
            optimizer.step()
            optimizer.zero_grad()
    dist.destroy_process_group()


def in_stages(is_sharded):
    """The first stage reads the inputs from its loader, and the second the labels from its own."""
    join_by_nccl()
    rank, data = dist.get_rank(), Points(160)
    model = nn.Linear(6, 2 if rank else 6).cuda()
    optimizer, passed = torch.optim.SGD(model.parameters(), 0.01), torch.empty(BATCH, 6, device="cuda")
    for batch in moved(
        DataLoader(data, BATCH, sampler=DistributedSampler(data, *((2, rank) if is_sharded else (1, 0))))
    ):
        if rank:
            dist.recv(passed, 0)
            hidden = passed.clone().requires_grad_()
            nn.functional.cross_entropy(model(hidden), batch["labels"]).backward()
            dist.send(hidden.grad, 0)
        else:
            hidden = model(batch["x"])
            dist.send(hidden.detach(), 1)
            dist.recv(passed, 1)
            hidden.backward(passed)
        optimizer.step()
        optimizer.zero_grad()
    dist.destroy_process_group()
