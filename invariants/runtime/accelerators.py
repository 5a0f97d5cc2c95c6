"""Keeping forked processes away from the GPU, which they cannot use once their parent has asked for it."""

import sys

_TORCH_REFUSES = "in forked subprocess"  # as in "Cannot re-initialize CUDA in forked subprocess"
NEEDS_GPU = (
    "it uses the GPU while it runs, which the checker's forked processes cannot do once an import has asked "
    "for CUDA. That is no fault of its own. Hide the GPU, as in: CUDA_VISIBLE_DEVICES= samplercheck check ..."
)


def hide_accelerators() -> None:
    """Make torch say that there is no GPU, and pin no memory. Pinning changes no row and no order."""
    if torch := sys.modules.get("torch"):
        for backend in (torch.cuda, getattr(torch, "accelerator", torch.cuda)):  # torch 2.6 added the second
            backend.is_available = lambda: False
        torch.Tensor.pin_memory = lambda tensor, *_, **__: tensor


def is_caused_by_the_fork(message: str) -> bool:
    """Say whether an error's text is torch's refusal to start a GPU in a forked process."""
    return _TORCH_REFUSES in message
