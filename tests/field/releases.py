"""The pinned releases, and what the gate finds in each."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Release:
    requirement: str
    example: str
    findings: dict[str, str]  # for each subject, all the invariants that fail
    imports: tuple[str, ...] = ()  # light packages that it needs
    # A new __init__.py for each package that would import something heavy. The samplers are untouched.
    slimmed: dict[str, str] = field(default_factory=dict)
    is_light: bool = False


ACCELERATE = ("pyyaml", "safetensors", "huggingface-hub")
BRAIN = {"torch_brain/datasets": "from .dataset import DatasetIndex"}
BRAIN_0_1 = {
    "torch_brain": "",
    "torch_brain/data": "from temporaldata import Interval",
    "torch_brain/samplers": "from ..data.sampler import *",
}
MMENGINE = ("addict", "pyyaml", "termcolor", "yapf", "platformdirs")

RELEASES = [
    Release("annbatch==0.3.0", "annbatch", {}),
    Release("annbatch==0.3.1", "annbatch", {}),
    Release("torch==2.13.0", "torch", {}),
    Release("aitune==0.6.0", "aitune", {}, slimmed={"aitune": "", "aitune/torch": ""}),
    Release("torch-brain==0.1.2", "torch_brain", {}, ("temporaldata", "h5py", "einops"), BRAIN_0_1),
    Release("torch-brain==0.2.0", "torch_brain", {}, ("h5py",), BRAIN),
    Release("torch-brain==0.2.1", "torch_brain", {}, ("h5py",), BRAIN),
    Release("accelerate==0.24.1", "accelerate", {}, ACCELERATE),
    Release("accelerate==0.25.0", "accelerate", {}, ACCELERATE),
    Release("accelerate==0.27.1", "accelerate", {}, ACCELERATE),
    Release("accelerate==0.27.2", "accelerate", {}, ACCELERATE),
    Release("accelerate==1.16.0", "accelerate", {}, ACCELERATE),
    Release("lightning-fabric==2.6.0", "lightning", {}, ("lightning-utilities",)),
    Release("lightning-fabric==2.6.1", "lightning", {}, ("lightning-utilities",)),
    Release("torchdata==0.10.1", "torchdata", {}),
    Release("torchdata==0.11.0", "torchdata", {}),
    Release("mmengine==0.10.7", "mmengine", {}, MMENGINE, {"mmengine": ""}),
    Release("timm==1.0.32", "timm", {}, slimmed={"timm": "", "timm/data": ""}),
    Release("monai==1.6.2", "monai", {}),
    Release("pytorch-ignite==0.5.5", "ignite", {}),
    Release(
        "pytorch-metric-learning==2.9.0",
        "metric_learning",
        {},
        slimmed={"pytorch_metric_learning/samplers": ""},
    ),
]
BY_NAME = {each.requirement: each for each in RELEASES}
