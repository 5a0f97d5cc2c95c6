"""Write a first test file for a sampler, for `samplercheck init`."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..config.settings import Settings
from ..errors import CannotCheck
from ..roles.values import is_plain, source
from ..roles.withheld import is_public
from ..subjects.examples import example_of
from ..subjects.imports import import_root, importable_name, is_installed
from ..subjects.learned import Learned
from ..subjects.naming import REQUIRED
from ..subjects.parameters import Bound, bound_parameters
from ..subjects.targets import Target
from .declarations import observed_declarations
from .exchange import VARIABLE

_TEMPLATE = '''\
"""Run with pytest, or give this file to `samplercheck check`.

Give it to `samplercheck pin` and commit .samplercheck/pins/, and these tests also fail
when a commit or an upgrade changes the order, or breaks old checkpoints.
"""

{imports}

{subjects}

{test}'''
_TEST = """\
@parametrize_with_invariants({names})
def test_invariants(invariant):
    invariant()
"""
_TEST_WITH_COMMAND = """\
# The command's own calls give the arguments. It may run this file too, which then must not start it again.
@pytest.mark.skipif({variable!r} in os.environ, reason="this is the command that is being checked")
def test_invariants():
    check = [sys.executable, "-m", "samplercheck.invariants", "check", __file__]
    command = {command!r}
    assert subprocess.run([*check, "--", *command], cwd=Path(__file__).parents[{depth}]).returncode == 0
"""
_HINTS = {
    "coverage": '    # coverage="exact",  # or "padded", "dropped", "subset", "any"',
    "known": '    # known={"resume": "not written yet"},  # findings that do not fail the gate',
}


@dataclass(frozen=True)
class Declaration:
    """This is the source of one subject in the test file, and where it is imported from."""

    module: str
    attribute: str
    text: str
    folder: Path | None  # from the project's root, where the module is not installed


def declaration_of(target: Target, settings: Settings, root: Path) -> Declaration:
    place = target.name.rpartition(":")[0]
    if place == "__main__" or not (module := importable_name(place, root)):
        raise CannotCheck(f"a test cannot import {place}: give the file a name that `import` finds it by")
    top, root = (import_root(module) or Path("/")).resolve(), root.resolve()
    folder = top.relative_to(root) if top.is_relative_to(root) and not is_installed(top) else None
    return Declaration(module, _attribute(target), _declaration(target, settings), folder)


def write(declarations: list[Declaration], root: Path, command: list[str]) -> Path:
    """Write the test file, and return its path from `root`. With a command, the test runs that."""
    first = declarations[0]
    stem = _snake(first.module.rpartition(".")[2] if declarations[1:] else first.attribute)
    folder = Path("tests") if (root / "tests").is_dir() else Path()
    path, depth = folder / f"test_{stem}_invariants.py", len(folder.parts)
    names = ", ".join(_variable(declaration.attribute) for declaration in declarations)
    test = _TEST_WITH_COMMAND if command else _TEST
    text = _TEMPLATE.format(
        imports="\n".join(_imports(declarations, depth, bool(command))),
        subjects="\n".join(declaration.text for declaration in declarations),
        test=test.format(names=names, variable=VARIABLE, command=command, depth=depth),
    )
    try:
        with (root / path).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise CannotCheck(f"{path} exists, and was left as it is") from None
    except OSError as error:
        raise CannotCheck(f"{path} cannot be written: {error.strerror}") from None
    return path


def _imports(declarations: list[Declaration], depth: int, has_command: bool) -> list[str]:
    names: dict[str, dict[str, None]] = {}
    for declaration in declarations:
        names.setdefault(declaration.module, {})[declaration.attribute.partition(".")[0]] = None
    user_imports = [f"from {module} import {', '.join(own)}" for module, own in names.items()]
    # pytest does not put the project's folder on the path, so a module that is not installed needs it.
    folders = dict.fromkeys(declaration.folder for declaration in declarations if declaration.folder)
    ways = ("".join(f" / {part!r}" for part in folder.parts) for folder in folders)
    on_path = [
        f"sys.path.append(str(Path(__file__).resolve().parents[{depth}]{way}))  # unless it is installed"
        for way in ways
    ]
    opening = ["import sys", "from pathlib import Path", ""]
    if has_command:
        opening = ["import os", "import subprocess", *opening, "import pytest", ""]
        own_import = "from samplercheck.invariants import subject"
    else:
        opening = opening if on_path else []
        own_import = "from samplercheck.invariants import parametrize_with_invariants, subject"
    if not on_path:
        return [*opening, *user_imports, own_import]
    return [*opening, own_import, "", *on_path, *(f"{line}  # noqa: E402" for line in user_imports)]


def _declaration(target: Target, settings: Settings) -> str:
    bound = bound_parameters(target.subject, Learned())
    free = [one for one in bound if not one.role and one.source not in ("params", "both ways")]
    filled = ", ".join(parameter.path for parameter in bound if parameter.role) or "nothing"
    example, attribute = example_of(target.subject), _attribute(target)
    heading = f"# Built as at {example.place}." if example else f"# Filled by name: {filled}."
    lines = [heading, f"{_variable(attribute)} = subject(", f"    {attribute},"]
    if free and not target.subject.promises.params and not example:
        lines += ["    params={", *map(_values_line, free), "    },"]
    if observed := observed_declarations(target, settings):
        lines.append("    # What it was seen to do. Declared, that cannot change unnoticed.")
        lines += [f"    {keyword}," for keyword in observed]
    lines += [hint for name, hint in _HINTS.items() if not any(one.startswith(name) for one in observed)]
    return "\n".join(lines) + "\n)\n"


def _values_line(bound: Bound) -> str:
    if bound.source == "guessed" and not bound.is_unknown:
        shown = source(bound.options) if is_plain(bound.options) else "[...]"
        return f'        # "{bound.path}": {shown},  # guessed; list your own values in their place'
    if bound.default is REQUIRED:
        return f'        "{bound.path}": [...],  # required: list the values to try'
    # A default may have come from a secret, and this file is committed.
    shown = source(bound.default) if is_plain(bound.default) and is_public(bound.default) else "..."
    return f'        # "{bound.path}": [{shown}],  # add values to vary it'


def _attribute(target: Target) -> str:
    return target.name.rpartition(":")[2]


def _variable(attribute: str) -> str:
    return f"{_snake(attribute)}_subject"


def _snake(name: str) -> str:
    return re.sub(r"\W", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).lower()
