"""The reference under torchdata, Lightning and accelerate, with the recipes of docs/reference.md."""

import os
from pathlib import Path

import pytest
from cache import Pin, installed
from pipelines import HUB

pytestmark = pytest.mark.slow

# In one folder, since they import the same light packages.
LIBRARIES = Pin(
    "pytorch-lightning==2.6.6",
    ("accelerate==1.16.0", "torchdata==0.11.0", "lightning-utilities", "torchmetrics", "safetensors", *HUB),
)


@pytest.mark.parametrize("program", ["under_torch", "under_lightning", "under_accelerate"])
def test_no_row_is_lost(program, project):
    path = os.pathsep.join([str(installed(LIBRARIES)), *filter(None, [os.environ.get("PYTHONPATH")])])
    done = project.python(Path(__file__).with_name("trainers") / f"{program}.py", PYTHONPATH=path)
    assert done.returncode == 0, done.stderr
