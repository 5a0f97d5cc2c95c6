"""The commands of docs/real-data.md print what it shows."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/real-data.md").read_text("utf-8")
COMMANDS = re.findall(r"\$ samplercheck (.*)  # status (\d)\n([^`]*)```", PAGE)


def write_files():
    for code, name in re.findall(r"```python\n(# (\S+)\n.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(code)
    shutil.copy(ROOT / "examples/length_buckets.py", ".")
    rng = np.random.default_rng(0)
    np.save("lengths.npy", rng.lognormal(5, 0.8, 200_000).clip(1, 2048).astype(int))
    labels = rng.choice(["web", "code", "books", "wiki"], 200_000, p=[0.6, 0.2, 0.15, 0.05])
    Path("labels.txt").write_text("\n".join(["label", *labels]))


@pytest.mark.parametrize(("typed", "status", "shown"), COMMANDS, ids=range(PAGE.count("```console")))
def test_a_command_prints_what_is_shown(typed, status, shown, command):
    write_files()
    ended, output = command(*typed.split())
    assert ended == int(status), output
    assert re.search(".*".join(map(re.escape, shown.split("…"))), output, re.DOTALL), output
