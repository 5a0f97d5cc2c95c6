import json
import sys
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from samplercheck.invariants import CannotCheck
from samplercheck.invariants.benchmarks import Workloads, origins

MB = 1_000_000
EARLIER = torch.zeros(MB, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("make", "peak", "retained"),
    [
        pytest.param(lambda: [0] * (MB // 8), 1, 1, id="list"),
        pytest.param(lambda: np.ones(MB, np.uint8), 1, 1, id="array"),
        pytest.param(lambda: torch.ones(MB, dtype=torch.uint8), 1, 1, id="tensor"),
        pytest.param(lambda: torch.ByteTensor(MB), 1, 1, id="old constructor"),
        pytest.param(lambda: torch.ByteTensor(1).resize_(MB), 1, 1, id="resized"),
        pytest.param(lambda: deepcopy(EARLIER), 1, 1, id="copied"),
        pytest.param(lambda: torch.ByteTensor(MB).numpy(), 1, 1, id="tensor as array"),
        pytest.param(lambda: torch.from_numpy(np.ones(MB, np.uint8)), 1, 1, id="array as tensor"),
        pytest.param(lambda: (torch.ByteTensor(MB), bytearray(MB)), 2, 2, id="both"),
        pytest.param(lambda: torch.ByteTensor(MB).max(), 1, 0, id="freed"),
        pytest.param(lambda: EARLIER[1:], 0, 0, id="view"),
    ],
)
def test_each_byte_is_counted_once(make, peak, retained):
    class Keeps:
        def __init__(self, n):
            self.kept = make()

        def __iter__(self):
            yield 0

    benchmark = type("Suite", (Workloads,), {"subject": Keeps})()
    benchmark.setup(10)
    figures = benchmark.track_peak_bytes(), benchmark.track_retained_bytes()
    assert figures == pytest.approx((peak * MB, retained * MB), abs=20_000)


def test_a_copy_that_pip_installed_from_the_repository_is_refused(tmp_path, monkeypatch):
    repository, about = tmp_path / "my project", tmp_path / "site-packages/mylib-1.dist-info"
    repository.mkdir()
    about.mkdir(parents=True)
    (about / "direct_url.json").write_text(json.dumps({"url": repository.as_uri(), "dir_info": {}}))
    (about / "RECORD").write_text("mylib.py,,\n")
    (about.parent / "mylib.py").touch()
    monkeypatch.syspath_prepend(about.parent)
    monkeypatch.setenv(origins.TREE_VARIABLE, str(repository))
    monkeypatch.setenv(origins.REPOSITORY_VARIABLE, str(repository))
    origins.refuse_other_copies()
    monkeypatch.setitem(sys.modules, "mylib", SimpleNamespace(__file__=str(about.parent / "mylib.py")))
    with pytest.raises(CannotCheck, match="mylib was imported from"):
        origins.refuse_other_copies()
