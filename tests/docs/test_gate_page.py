"""The output that docs/gate.md shows is what its commands print."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/gate.md").read_text("utf-8")


def without_pace(text):
    return re.sub(r"\([\d,]+ cases\)|in [\d.]+ s", "", text)


@pytest.mark.slow
@pytest.mark.parametrize(
    "block", re.findall(r"```console\n\$ samplercheck (.*?)```", PAGE, re.DOTALL), ids=lambda _: "example"
)
def test_an_example_prints_what_is_shown(project, command, block):
    project.write("samplers.py", re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    typed, _, shown = block.partition("\n")
    status, output = command(*typed.partition("#")[0].split(), "--jobs=1")
    assert status == typed.endswith("# status 1")
    assert without_pace(shown) in without_pace(output)
