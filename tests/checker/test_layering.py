"""The checker and the reference share no code, so that one mistake cannot hide in both."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def imports(folder):
    """Each file, with the full name of each thing that it imports."""
    for file in sorted((ROOT / folder).rglob("*.py")):
        package = ["samplercheck", *file.relative_to(ROOT).parts[:-1]]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level = getattr(node, "level", 0)
                base = [*package[: len(package) + 1 - level] * bool(level), getattr(node, "module", None)]
                for alias in node.names:
                    yield str(file.relative_to(ROOT)), ".".join(filter(None, [*base, alias.name]))


def module_of(name):
    """The file that holds an imported name."""
    parts = name.split(".")[1:]
    files = (
        f"{'/'.join(parts[:length])}{ending}"
        for length in range(len(parts), 0, -1)
        for ending in (".py", "/__init__.py")
    )
    return next((each for each in files if (ROOT / each).is_file()), None)


def own_imports(folder):
    pairs = ((file, module_of(name)) for file, name in imports(folder) if name.startswith("samplercheck."))
    return {(file, other) for file, other in pairs if other and other != file}


@pytest.mark.parametrize("folder", ["invariants", "reference"])
def test_no_import_goes_in_a_circle(folder):
    sorter = TopologicalSorter()
    for file, other in own_imports(folder):
        sorter.add(file, other)
    assert len(list(sorter.static_order())) > 10  # it raises on a circle


# From the bottom up. A file belongs to the longest of these that its path begins with.
LAYERS = [
    "runtime/",
    "scripts/",
    "trace/",
    "recorder/",
    "history/",
    "roles/",
    "subjects/",
    "cases/",
    "contract/",
    "judges/",
    "config/settings.py",
    "stored/",
    "probe/",
    "scenarios/",
    "config/",
    "search/",
    "search/worker/",
    "survey/",
    "watch/launching.py",
    "loops/",
    "search/parent/",
    "loops/audit/",
    "reports/",
    "watch/",
    "benchmarks/",
    "api/",
    "cli/",
]


def test_every_folder_has_a_layer_and_imports_only_those_below_it():
    def height(file):
        return LAYERS.index(
            max((layer for layer in LAYERS if file.startswith(f"invariants/{layer}")), key=len)
        )

    pairs = [pair for pair in own_imports("invariants") if all(file.count("/") > 1 for file in pair)]
    assert len(pairs) > 100
    assert [(file, other) for file, other in pairs if height(file) < height(other)] == []


def test_no_two_types_share_a_name():
    def types_in(file):
        for node in ast.parse(file.read_text()).body:
            name = getattr(node.targets[0], "id", "") if isinstance(node, ast.Assign) else ""
            if isinstance(node, ast.ClassDef) or (name[:1].isupper() and not name.isupper()):
                yield name or node.name

    counts = Counter(name for file in (ROOT / "invariants").rglob("*.py") for name in types_in(file))
    assert len(counts) > 100
    assert [name for name, count in counts.items() if count > 1] == []


def test_only_the_bundled_subjects_import_the_reference():
    files = {file for file, name in imports("invariants") if name.startswith("samplercheck.reference")}
    assert files == {"invariants/subjects/bundled.py"}


def test_the_reference_never_imports_the_checker():
    assert [each for each in imports("reference") if "invariants" in each[1]] == []


@pytest.mark.parametrize("folder", ["invariants", "reference"])
def test_no_bare_import_loads_a_second_copy(folder):
    assert [each for each in imports(folder) if each[1].split(".")[0] in ("invariants", "reference")] == []


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["-m", "samplercheck.invariants", "--help"], {"torch", "hypothesis", "numpy"}),
        (["-c", "import samplercheck.reference"], {"torch", "hypothesis", "pandas", "scipy"}),
        (
            ["-m", "samplercheck.invariants", "check", "planted.sound_index:Shuffled", "--only=length"],
            {"torch", "pandas"},
        ),
    ],
)
def test_heavy_packages_are_imported_only_where_needed(project, arguments, unwanted):
    done = project.python("-X", "importtime", *arguments)
    assert done.returncode == 0
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "samplercheck" in loaded
    assert not loaded & unwanted


EXAMPLES = """
import sys, tempfile
from hypothesis import strategies as st
from samplercheck.invariants.cases import generated
import unrelated
with tempfile.TemporaryDirectory() as scratch:
    if sys.argv[1:]:
        generated.stand_alone(scratch)
    print(unrelated.NUMBER in generated.examples(st.integers(), 0, 3000))
"""


def test_constants_of_imported_modules_stay_out_of_the_cases(project):
    project.write("unrelated.py", "NUMBER = 987_654_321")
    script = project.write("script.py", EXAMPLES)
    assert [project.python(script, *flag).stdout for flag in ([], ["alone"])] == ["True\n", "False\n"]
